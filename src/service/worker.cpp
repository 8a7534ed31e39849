#include "service/worker.h"

#include <sys/stat.h>

#include <ctime>

#include "base/files.h"
#include "base/text.h"
#include "holds/ledger.h"
#include "node/discover.h"
#include "node/gpu_ids.h"

namespace gpufence {
namespace {

// Its owner can already freeze or kill whatever is in it.
Result<std::optional<std::string>> highest_owned_cgroup(const std::string& path, uid_t uid) {
  std::optional<std::string> highest;
  if (is_in_slurm_tree(path)) return highest;
  for (std::string_view at = path; at.size() > 1; at = parent_path(at)) {
    const Fd cgroup = TRY(open_cgroup(CgroupVersion::v2, std::string(at)));
    struct stat status {};
    if (fstat(cgroup.get(), &status) != 0) return fail_errno("cannot examine the cgroup {}", at);
    if (status.st_uid == uid) highest = at;
  }
  return highest;
}

Result<CgroupFence> fence_caller(const Caller& caller, const ServiceRequest& request, const Plan& plan) {
  const PinnedCaller pinned = TRY(PinnedCaller::pin(caller));
  const CgroupPaths current = TRY(caller.cgroups());
  if (request.on_owned_cgroup && caller.uid() != 0 && current.v2) {
    Result<std::optional<std::string>> owned = highest_owned_cgroup(*current.v2, caller.uid());
    if (!owned && owned.error().code != ENODEV) return owned.take_error();
    if (owned && *owned) return fence_cgroup_in_place(CgroupVersion::v2, **owned, plan);
  }
  return fence_in_child_cgroup(current, plan, {caller.pid(), caller.uid()});
}

bool cgroup_is_gone(const CgroupFence& fence) {
  const auto cgroup = open_cgroup(version_of(fence.kind), fence.path);
  return !cgroup && cgroup.error().code == ENOENT;
}

}  // namespace

Result<CgroupFence> serve_request(const Caller& caller) {
  const ServiceRequest request = TRY(caller.read_request());
  const Node node = TRY(read_inventory("", Recall::roots));
  const std::vector<GpuRef> gpus = TRY(gpus_at(node, request.gpus));
  const CgroupFence fence = TRY(fence_caller(caller, request, make_plan(node, gpus)));
  // The fence holds without its record, so a full /run does not fail the launch.
  static_cast<void>(Ledger().write({.kind = request.htcondor_job.empty() ? "run" : "htcondor",
                                    .id = text("{}-{:016x}", caller.uid(), stable_hash(fence.path)),
                                    .uid = caller.uid(),
                                    .job = request.htcondor_job,
                                    .gpus = node.addresses_of(gpus),
                                    .cgroup = fence.path,
                                    .fence = std::string(name_of(fence.kind)),
                                    .since = time(nullptr)}));
  return fence;
}

bool remove_finished_holds() {
  const Ledger ledger;
  bool some_remain = false;
  for (const Hold& hold : ledger.list().value_or({}).holds) {
    const auto kind = fence_named(hold.fence);
    if (hold.from_scheduler || !kind) continue;
    const CgroupFence fence{*kind, hold.cgroup};
    if (remove_fence_cgroup(fence) || cgroup_is_gone(fence)) {
      static_cast<void>(ledger.remove(hold.kind, hold.id));
      if (cgroup_is_gone(fence)) continue;
      static_cast<void>(ledger.write(hold));  // a new launch has just made it again
    }
    some_remain = true;
  }
  return some_remain;
}

}  // namespace gpufence
