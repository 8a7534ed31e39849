#include "service/requests.h"

#include "base/barrier.h"
#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "holds/admit.h"
#include "holds/calendar.h"
#include "holds/guard.h"
#include "holds/guard_table.h"
#include "policy/reservations.h"
#include "service/fences.h"

namespace gpufence {
namespace {

bool answer(const Caller& caller, const Result<Json>& result) {
  return result ? send_packet(caller.connection(), *result) : send_error(caller.connection(), result.error());
}

Result<Json> fence(const Service& service, const Caller& caller, const Json& request) {
  const std::optional<Hold> lease = unfenced_lease_of(service.site, caller);
  if (lease && !lease->cgroup.path.empty() &&
      TRY(caller.cgroups()).in(lease->cgroup.version) == lease->cgroup.path)
    return fence_lease(service.site, *lease, request);
  service.children.start(
      caller.uid(), [&] { return answer(caller, fence_caller(service.site, caller, request)); },
      [&queue = service.queue](bool /*succeeded*/) { queue.has_news = true; });
  return Json();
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

// The client chooses the GPUs, and this checks the choice.
Result<Json> reserve(const Site& site, const Caller& caller, const Json& request) {
  constexpr int64_t kFurthestS = int64_t{5} * 366 * 24 * 3600;
  const int64_t now = time(nullptr);
  const Hold wanted{.kind = kReservation,
                    .id = lease_id(TRY(random_number())),
                    .uid = caller.uid(),
                    .gpus = site.node.addresses_of(
                        site.node.smallest_parts(TRY(gpus_at(site.node, list_at(request, "gpus"))))),
                    .said_by = SaidBy::service,
                    .since = std::max(number_at(request, "since"), now),
                    .name = text_at(request, "name").substr(0, kLongestName),
                    .until = number_at(request, "until")};
  if (wanted.gpus.empty() || wanted.until <= wanted.since || wanted.until > now + kFurthestS)
    return fail("a reservation needs a GPU, and must end within five years from now");
  const Ledger::Listing booked = TRY(read_calendar(kReservation, site.lasting));
  TRY(check_booking(wanted, booked.holds, now, site.config.limits.gpus_per_user));
  TRY(calendar_of(kReservation, site.lasting).write(wanted.record_name(), encode_hold(wanted)));
  return Json{{"id", wanted.id}};
}

// The monitor sends the signals, and releases a reservation whose file has gone.
Result<Json> cancel(const Service& service, const Caller& caller, const std::string& id,
                    const std::string& reason) {
  const Site& site = service.site;
  if (TRY(service.queue.cancel(id, caller.uid(), reason))) return Json::object();
  std::vector<Hold> known = TRY(site.ledger.list()).holds;
  const Ledger::Listing booked = TRY(read_calendar(kReservation, site.lasting));
  known.insert(known.end(), booked.holds.begin(), booked.holds.end());
  for (Hold& hold : known) {
    if (hold.id != id || (hold.kind != kLease && hold.kind != kReservation)) continue;
    hold.ended_by = "cancel by " + TRY(cancelled_by(hold, caller.uid(), reason));
    if (TRY(site.ledger.find(hold.kind, id))) TRY(admit(site, {.hold = hold, .is_command = true}));
    if (hold.kind == kReservation) TRY(calendar_of(kReservation, site.lasting).remove(hold.record_name()));
    service.steward.ask_for_look(Occasion::routine);
    return Json::object();
  }
  return fail("no run or reservation has that id").with_code(ENOENT);
}

// Null where the answer is someone else's to give.
Result<Json> dispatch(const Service& service, Caller& caller, const Json& request) {
  const std::string ask = string_in(member(request, "ask")).value_or("fence");
  const std::string& scheduler = service.steward.observed().scheduler;
  if ((ask == "lease" || ask == "reserve") && caller.uid() != 0 && !scheduler.empty())
    return fail("{} hands out this node's GPUs, and you have no job here", scheduler);
  if (ask == "fence") return fence(service, caller, request);
  if (ask == "fenced") return note_fence(service.site, caller, request);
  if (ask == "containers") return make_containers_cgroup(service.site, caller, request);
  if (ask == "reserve") return reserve(service.site, caller, request);
  if (ask == "cancel") return cancel(service, caller, text_at(request, "id"), text_at(request, "reason"));
  if (ask == "foresee") return service.queue.foresee(caller.uid(), request, service.steward.observed());
  if (ask == "look") return Json::object();
  if (ask != "lease")
    return fail("this service does not know that request").hint("it may be older than this gpufence");
  TRY(service.queue.join(caller, request, service.steward.observed()));
  return Json();
}

}  // namespace

bool needs_look(const Site& site, const Json& request) {
  const auto is_new = [&](const Addresses& gpus) { return !gpus_at(site.node, gpus); };
  const Need need = decode_need(request);
  return text_at(request, "ask") == "look" || text_at(request, "ask") == "foresee" ||
         is_new(list_at(request, "gpus")) || std::any_of(need.pools.begin(), need.pools.end(), is_new) ||
         (request.contains("scheduler") && wants_guard(site.config) && may_be_in_use(site.node));
}

void serve_request(const Service& service, Caller caller, const Json& request) {
  const Result<Json> result = without_exceptions([&] { return dispatch(service, caller, request); });
  if (!result || !result->is_null()) answer(caller, result);
}

}  // namespace gpufence
