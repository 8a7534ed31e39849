#include "schedulers/slurm/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

std::string label_for(const std::string& job_id) {
  return job_id.empty() ? "login" : "slurm-" + job_id;
}

Result<void> require_tracked(const CgroupPaths& current) {
  if (current.v1 || !current.v2 || !is_in_slurm_tree(*current.v2)) return {};
  return fail("Slurm has made no cgroup for this step")
      .hint("set ProctrackType=proctrack/cgroup in slurm.conf");
}

// Never enters a cgroup that a user owns, who could fill it with enough to hold up the epilog.
void find_below(int top, const CgroupFence& folder, const std::string& prefix,
                std::vector<CgroupFence>& found) {
  for (const DirectoryEntry& entry : list_directory("." + folder.path, top).value_or({})) {
    if (entry.type != DT_DIR) continue;
    const CgroupFence child{folder.kind, text("{}/{}", folder.path, entry.name)};
    struct stat status {};
    if (fstatat(top, ("." + child.path).c_str(), &status, 0) != 0 || status.st_uid != 0) continue;
    if (entry.name.starts_with(prefix)) {
      found.push_back(child);
    } else if (status.st_nlink > 2 && !is_in_slurm_tree(child.path)) {
      find_below(top, child, prefix, found);
    }
  }
}

}  // namespace

std::optional<std::string> step_cgroup_of(const std::optional<std::string>& path) {
  const size_t step = path && is_in_slurm_tree(*path) ? path->find("/step_") : std::string::npos;
  if (step == std::string::npos) return std::nullopt;
  return path->substr(0, path->find('/', step + 1));
}

Result<CgroupFence> fence_job_member(const CgroupPaths& current, const Plan& plan, const JobMember& member) {
  if (const auto step = step_cgroup_of(current.v1))
    return fence_cgroup_in_place(CgroupVersion::v1, *step, plan);
  // The whole step, not only its `user` part: slurmstepd, beside that, runs the user's --task-epilog.
  if (const auto step = step_cgroup_of(current.v2))
    return fence_cgroup_in_place(CgroupVersion::v2, *step, plan);
  TRY(require_tracked(current));
  // With the leader in its name, a requeued job never enters a cgroup that its earlier epilog closed.
  const std::string label = text("{}-{}", label_for(member.job_id), member.leader);
  if (member.brings_leader)
    TRY(fence_in_child_cgroup(current, plan, {member.leader, member.uid, false, label}));
  return fence_in_child_cgroup(current, plan, {0, member.uid, member.is_forked_task, label});
}

Result<FenceKind> foresee_job_fence(const CgroupPaths& current) {
  if (step_cgroup_of(current.v1)) return FenceKind::cgroup1;
  if (step_cgroup_of(current.v2)) return FenceKind::cgroup2;
  TRY(require_tracked(current));
  return likely_cgroup_fence(current);
}

std::vector<CgroupFence> cgroups_made_for(const std::string& job_id) {
  std::vector<CgroupFence> found;
  for (const FenceKind kind : {FenceKind::cgroup2, FenceKind::cgroup1}) {
    if (const Result<Fd> top = open_cgroup(version_of(kind), "/"))
      find_below(top->get(), {kind, ""}, text("gpufence-{}-", label_for(job_id)), found);
  }
  return found;
}

Result<void> close_all_gpus(const Node& node, const CgroupFence& fence) {
  TRY(fence_cgroup_in_place(version_of(fence.kind), fence.path, make_plan(node, {})));
  return {};
}

}  // namespace gpufence
