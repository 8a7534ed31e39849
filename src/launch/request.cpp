#include "launch/request.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "fence/question.h"
#include "launch/choice.h"
#include "launch/counted.h"
#include "launch/drains.h"
#include "launch/inherited_mask.h"
#include "launch/leases/mark.h"
#include "launch/leases/timer.h"
#include "launch/leases/waiter.h"
#include "launch/multiplexers.h"
#include "node/discover.h"
#include "node/gpu_ids.h"
#include "node/guard_notice.h"
#include "node/health.h"

namespace gpufence {
namespace {

// What may be had, before any lease.
struct Choice {
  Grant grant;                  // with a count, the GPUs to choose among
  std::optional<size_t> count;  // as in Request
  bool is_limited = false;      // by a job or an enclosing run
  bool is_assigned = false;     // by an inherited mask
};

// The mark outlasts an emptied environment.
Result<std::optional<Grant>> find_limit(const Node& node, const Process& self, const Request& request) {
  std::optional<Grant> limit = TRY(find_grant(node, self, request.job_id));
  if (limit) return limit;
  const std::optional<Addresses> leased = enclosing_lease(self.cgroups);
  if (!leased) return limit;
  return std::optional(Grant{
      .gpus = TRY(gpus_at(node, *leased)), .source = "the enclosing lease", .from_enclosing_run = true});
}

Result<void> require_no_scheduler(const Process& self) {
  const std::optional<std::string> scheduler =
      self.uid == 0 ? std::nullopt : running_scheduler(self.environment);
  if (!scheduler) return {};
  return fail("{} hands out this node's GPUs, and you have no job here", *scheduler)
      .hint("outside a job only root can take them: ask for a job with GPUs, and run this inside it");
}

Result<Choice> choice_in(const CountedJob& job, const Node& node, const Request& request) {
  Choice choice{.grant = {job.job, node.whole_gpus(), "the free GPUs"}};
  if (request.gpu_ids) {
    choice.grant.gpus = TRY(parse_gpu_ids(node, *request.gpu_ids));
    choice.grant.source = "--gpu-ids";
  } else {
    const bool takes_its_count = job.count != 0 && request.count.value_or(kAllGpus) == kAllGpus;
    choice.count = takes_its_count ? job.count : request.count.value_or(1);
  }
  TRY(job.require_room_for(choice.count.value_or(choice.grant.gpus.size())));
  return choice;
}

Result<Choice> resolve_choice(const Node& node, const Process& self, const Request& request) {
  Result<std::optional<Grant>> found = find_limit(node, self, request);
  if (!found && (request.intent != Intent::look || request.gpu_ids)) {
    if (const auto job = counted_job(self, found.error())) return choice_in(*job, node, request);
  }
  const std::optional<Grant> limit = TRY(std::move(found));
  Choice choice{.count = request.count, .is_limited = limit.has_value()};
  if (request.gpu_ids) {
    choice.grant = TRY(choose_gpus(node, limit, *request.gpu_ids));
    if (choice.grant.gpus.empty()) return choice;
  } else if (limit) {
    choice.grant = *limit;
    if (limit->job) return choice;
    if (request.intent != Intent::look) TRY(require_no_borrowed_window(self.environment));
    choice.grant.gpus = narrowed_by_mask(node, self.environment, limit->gpus);
  } else if (std::optional<Grant> assigned = TRY(grant_from_mask(node, self.environment))) {
    choice.grant = std::move(*assigned);
    choice.is_assigned = true;
    if (choice.grant.gpus.empty()) return choice;
  } else {
    choice.grant = {.gpus = node.whole_gpus(), .source = "the free GPUs"};
    choice.count = request.count.value_or(1);
  }
  if (limit) return choice;
  TRY(require_no_scheduler(self));
  if (request.intent == Intent::look && !request.gpu_ids && !choice.is_assigned) {
    return fail("this process is in no job, and no GPU was named")
        .hint("name some with --gpu-ids, or get a shell with a free one: gpufence run $SHELL");
  }
  return choice;
}

Result<Need> need_of(const Node& node, const Choice& choice) {
  if (!choice.count) {
    TRY(require_usable(node, choice.grant));
    return need_for_named(node, choice.grant.gpus);
  }
  std::vector<GpuRef> usable = node.smallest_parts(choice.grant.gpus);
  std::erase_if(usable,
                [&](const GpuRef& ref) { return !node[ref.gpu].problem.empty() || !node.reaches(ref); });
  const size_t count = *choice.count == kAllGpus ? std::max<size_t>(usable.size(), 1) : *choice.count;
  if (count <= usable.size()) return need_for_any(node, usable, count);
  if (usable.empty()) TRY(require_usable(node, choice.grant));
  const std::string owner = choice.is_limited    ? owner_of(choice.grant)
                            : choice.is_assigned ? choice.grant.source
                                                 : "this machine";
  if (usable.empty()) return fail("{} has no GPU", owner).hint("--gpu-ids none runs the command without one");
  Error error = fail("{} can never be had: {} has {}", counted(count, "GPU"), owner, usable.size())
                    .hint("those are: " + node.describe(usable));
  for (const GpuRef& ref : choice.grant.gpus) {
    if (!node[ref.gpu].problem.empty())
      error.hints.push_back(text("GPU {} cannot be used: {}", node.describe(ref), node[ref.gpu].problem));
  }
  return error;
}

// A job's own GPUs, and those that it names among them, are its to share as it likes.
std::optional<std::string> scope_of(const Choice& choice) {
  const std::optional<Job>& job = choice.grant.job;
  const std::string job_name =
      job ? text("{} {}", job->scheduler, job->id.empty() ? job->step : job->id) : "";
  std::string scope = choice.is_limited ? scope_for(job_name) : "";
  if (!choice.count && (!scope.empty() || choice.grant.gpus.empty())) return std::nullopt;
  return scope;
}

Result<Obtained> rehearse_lease(const Node& node, const Choice& choice, const LeaseRequest& request) {
  Obtained obtained{choice.grant};
  Addresses gpus = TRY(foresee_lease(node, request));
  if (gpus.empty()) {
    obtained.grant.source += ", after waiting in the queue";
    gpus = request.need.pools.front();
    gpus.resize(request.need.count);
  }
  if (choice.count) obtained.grant.gpus = TRY(gpus_at(node, gpus));
  return obtained;
}

Result<Obtained> take_lease(Node& node, const Choice& choice, LeaseRequest request) {
  constexpr int64_t kInventoryLastsMs = 1000;
  if (request.terms.mark == 0) request.terms.mark = TRY(new_lease_token());
  Obtained obtained{choice.grant, std::make_shared<const Lease>(TRY(wait_for_lease(node, request)))};
  const Addresses gpus = choice.count ? obtained.lease->gpus() : node.addresses_of(choice.grant.gpus);
  if (monotonic_ms() - request.start_ms > kInventoryLastsMs) {
    node = TRY(discover_node(Recall::own_too));
    if (request.scope.empty()) see_through_guard(node);
  }
  obtained.grant.gpus = TRY(gpus_at(node, gpus));
  return obtained;
}

}  // namespace

Result<Obtained> obtain_gpus(Node& node, const Process& self, const Request& request) {
  Choice choice;
  TRY(resolve_with_uuids(node, [&]() -> Result<Grant> {
    choice = TRY(resolve_choice(node, self, request));
    return choice.grant;
  }));
  if (!choice.is_limited)
    TRY(leave_out_drained(node, choice.grant.gpus, choice.count == kAllGpus ? 1 : choice.count));
  mark_faults(node, find_lost_gpus(node, choice.grant.gpus));
  if (choice.count == kAllGpus) {
    const int64_t limit_ms = std::clamp<int64_t>(request.wait_ms.value_or(INT64_MAX), 1000, kMigModeLimitMs);
    mark_faults(node,
                find_empty_mig_gpus(node, choice.grant.gpus, static_cast<int>(limit_ms), close_other_gpus));
  }
  const std::optional<std::string> scope = request.intent == Intent::look ? std::nullopt : scope_of(choice);
  if (request.terms.memory > 0 && scope != "") {
    return fail("--memory shares one of the machine's GPUs, and this run takes none from the machine")
        .hint("inside a job or another run, and with no GPU, leave it out");
  }
  Need need = scope ? TRY(need_of(node, choice)) : Need{};
  need.seconds = request.terms.seconds;
  need.memory = request.terms.memory;
  const bool launches = request.intent == Intent::launch;
  const int64_t start = monotonic_ms();
  if (launches && request.before_queue) TRY(request.before_queue(choice.grant));
  if (!scope && launches) TRY(start_timer(request.terms.seconds, 0, request.on_queued));
  if (!scope) return Obtained{std::move(choice.grant)};

  const LeaseRequest wanted{need,
                            *scope,
                            request.command_words,
                            request.wait_ms,
                            request.on_wait,
                            request.on_warning,
                            request.terms,
                            request.on_queued,
                            start};
  Obtained obtained = TRY(launches ? take_lease(node, choice, wanted) : rehearse_lease(node, choice, wanted));
  TRY(resolve_with_uuids(node, [&] { return obtained.grant; }));
  return obtained;
}

}  // namespace gpufence
