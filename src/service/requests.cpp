#include "service/requests.h"

#include "base/barrier.h"
#include "base/json.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "holds/admit.h"
#include "holds/guard.h"
#include "service/fences.h"

namespace gpufence {
namespace {

bool answer(const Caller& caller, const Result<Json>& result) {
  return result ? send_packet(caller.connection(), *result) : send_error(caller.connection(), result.error());
}

void fence(const Service& service, const Caller& caller, const Json& request) {
  const std::optional<Hold> lease = unfenced_lease_of(service.site, caller);
  if (lease && !lease->cgroup.path.empty() &&
      caller.cgroups().value_or({}).in(lease->cgroup.version) == lease->cgroup.path) {
    answer(caller, fence_lease(service.site, *lease, request));
  } else {
    service.children.start(
        caller.uid(), [&] { return answer(caller, fence_caller(service.site, caller, request)); },
        [&queue = service.queue](bool /*succeeded*/) { queue.has_news = true; });
  }
}

Result<Json> note_fence(const Site& site, const Caller& caller, const Json& request) {
  std::optional<Hold> lease = unfenced_lease_of(site, caller);
  if (lease && fence_named(text_at(request, "fence"))) {
    lease->fence = text_at(request, "fence");
    TRY(admit(site, {.hold = lease, .is_command = true}));
  }
  return Json::object();
}

// Only a container daemon, which has root, can put anything there.
Result<Json> make_containers_cgroup(const Site& site, const Caller& caller, const Json& request) {
  std::optional<Hold> hold = TRY(site.ledger.find(text_at(request, "kind"), text_at(request, "id")));
  if (!hold || !hold->is_established() || (hold->uid != caller.uid() && caller.uid() != 0))
    return fail("you have no such hold");
  // Not named for the hold: systemd keeps every slice that a container has used until the next boot.
  const std::string name =
      text("{}-{}_{:016x}.slice", kOwnCgroupPrefix, hold->uid, stable_hash(join(hold->gpus, " ")));
  hold->containers =
      TRY(make_cgroup(TRY(make_cgroup({CgroupVersion::v2, "/"}, kContainersCgroup + 1)), name));
  if (const uint64_t id = TRY(cgroup_id(hold->containers)); !contains(hold->cgroup_ids, id))
    hold->cgroup_ids.push_back(id);
  TRY(admit(site, {.hold = hold, .is_command = true}));
  return Json{{"cgroup", hold->containers.path}};
}

Result<void> dispatch(const Service& service, Caller& caller) {
  const Json request = TRY(caller.read_request());
  const std::string ask = string_in(member(request, "ask")).value_or("fence");
  if (ask == "fence") {
    fence(service, caller, request);
  } else if (ask == "lease") {
    Result<void> joined = service.queue.join(caller, request, service.steward.observed());
    if (joined || joined.error().code != kNoSuchGpu) return joined;
    service.steward.read_inventory_again();
    return service.queue.join(caller, request, service.steward.observed());
  } else if (ask == "fenced") {
    answer(caller, note_fence(service.site, caller, request));
  } else if (ask == "containers") {
    answer(caller, make_containers_cgroup(service.site, caller, request));
  } else if (ask == "look") {
    service.steward.after_next_look([connection = std::make_shared<Fd>(caller.take_connection())] {
      send_packet(connection->get(), Json::object());
    });
  } else {
    return fail("this service does not know that request").hint("it may be older than this gpufence");
  }
  return {};
}

}  // namespace

void serve_request(const Service& service, Caller caller) {
  const Result<void> served = without_exceptions([&] { return dispatch(service, caller); });
  if (!served) send_error(caller.connection(), served.error());
}

}  // namespace gpufence
