#include "schedulers/slurm/cgroups.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "node/driverless.h"
#include "schedulers/slurm/witness.h"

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
void find_below(int top, const Cgroup& folder, const std::string& prefix, std::vector<Cgroup>& found) {
  for (const DirectoryEntry& entry : list_directory("." + folder.path, top).value_or({})) {
    if (entry.type != DT_DIR) continue;
    const Cgroup child = folder.child(entry.name);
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

Result<std::optional<Placement>> place_job_member(const Node& node, const CgroupPaths& current,
                                                  const std::string& job_id, uid_t uid, pid_t leader) {
  // With the leader in its name, a requeued job never enters a cgroup that its earlier epilog closed.
  Placement placement{
      .parent = note_managers(current), .uid = uid, .label = text("{}-{}", label_for(job_id), leader)};
  // The whole step, not only its `user` part: slurmstepd, beside that, runs the user's --task-epilog.
  for (const CgroupVersion version : {CgroupVersion::v2, CgroupVersion::v1}) {
    if (const auto step = step_cgroup_of(current.in(version))) placement.existing = {version, *step};
  }
  if (Result<void> tracked = require_tracked(current); !placement.existing && !tracked) {
    if (can_go_unfenced(node)) return std::optional<Placement>();
    return tracked.take_error();
  }
  return std::optional(placement);
}

std::vector<Cgroup> cgroups_made_for(const std::string& job_id) {
  std::vector<Cgroup> found;
  for (const CgroupVersion version : {CgroupVersion::v2, CgroupVersion::v1}) {
    if (const Result<Fd> top = open_cgroup({version, "/"}))
      find_below(top->get(), {version, ""}, text("gpufence-{}-", label_for(job_id)), found);
  }
  return found;
}

}  // namespace gpufence
