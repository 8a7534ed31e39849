#include "schedulers/pbs/cgroup.h"

#include <dirent.h>
#include <sys/stat.h>

#include <csignal>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "schedulers/pbs/grant.h"

namespace gpufence {
namespace {

constexpr std::initializer_list<CgroupVersion> kVersions{CgroupVersion::v2, CgroupVersion::v1};
constexpr int64_t kTimeToDieMs = 5000;

bool is_ours(std::string_view path) {
  return base_name(path).starts_with(kPbsCgroupPrefix);
}

// A user can give any name to a cgroup in a subtree that is delegated to them.
bool is_roots(CgroupVersion version, const std::string& path) {
  const Result<Fd> cgroup = open_cgroup(version, path);
  struct stat status {};
  return cgroup && fstat(cgroup->get(), &status) == 0 && status.st_uid == 0;
}

Result<CgroupFence> fence_new_child(CgroupVersion version, const std::string& parent_path,
                                    const std::string& name, const Plan& plan) {
  const Fd parent = TRY(open_cgroup(version, parent_path));
  if (mkdirat(parent.get(), name.c_str(), 0755) != 0 && errno != EEXIST)
    return fail_errno("cannot make a cgroup");
  if (fchmodat(parent.get(), name.c_str(), 0755, 0) != 0)  // whatever the MOM's umask
    return fail_errno("cannot set the mode of a cgroup");
  Result<CgroupFence> fence =
      fence_cgroup_in_place(version, text("{}/{}", parent_path == "/" ? "" : parent_path, name), plan);
  if (!fence) unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR);
  return fence;
}

// Only root makes cgroups below ours, so the depth is small.
bool kill_and_remove(int parent, const std::string& name) {
  for (const DirectoryEntry& child : list_directory(name, parent).value_or({})) {
    if (child.type == DT_DIR) kill_and_remove(parent, text("{}/{}", name, child.name));
  }
  if (!write_existing(name + "/cgroup.kill", "1", parent)) {  // cgroup v2, since Linux 5.14
    const std::string pids = read_file(name + "/cgroup.procs", kDefaultFileLimit, parent).value_or("");
    for (const std::string_view word : words(pids)) {
      if (const pid_t pid = parse_number<pid_t>(word).value_or(0); pid > 1) kill(pid, SIGKILL);
    }
  }
  return unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
}

// With `removes`, the cgroup and those below it are also removed, which the kernel refuses for one in use.
bool is_empty(int parent, const std::string& name, bool removes) {
  for (const DirectoryEntry& child : list_directory(name, parent).value_or({})) {
    if (child.type == DT_DIR && !is_empty(parent, text("{}/{}", name, child.name), removes)) return false;
  }
  if (removes) return unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
  const Result<std::string> pids = read_file(name + "/cgroup.procs", kDefaultFileLimit, parent);
  return pids ? pids->empty() : pids.error().code == ENOENT;
}

}  // namespace

Result<CgroupFence> fence_pbs_cgroup(const std::string& job_id, const CgroupPaths& task,
                                     const std::optional<CgroupFence>& earlier, const Plan& plan) {
  // Not on a child of it: at each pbs_attach the stock hook moves a whole session back up.
  for (const CgroupVersion version : kVersions) {
    const auto around = pbs_cgroup_around(task.in(version).value_or(""));
    if (around && around->job_id == job_id && is_roots(version, around->path)) {
      return fence_cgroup_in_place(version, around->path, plan);
    }
  }
  if (earlier && open_cgroup(version_of(earlier->kind), earlier->path)) {
    return fence_cgroup_in_place(version_of(earlier->kind), earlier->path, plan);
  }
  const CgroupPaths own = TRY(own_cgroups());
  Error error = fail("no cgroup fence can be set");
  for (const CgroupVersion version : kVersions) {
    if (!own.in(version)) continue;
    Result<CgroupFence> fence =
        fence_new_child(version, *own.in(version), text("{}{}", kPbsCgroupPrefix, job_id), plan);
    if (fence) return fence;
    error.hints.push_back(fence.error().message);
  }
  return error;
}

Result<bool> move_into(const CgroupFence& fence, pid_t pid) {
  const CgroupPaths now = parse_cgroup_paths(TRY(read_file(text("/proc/{}/cgroup", pid))));
  if ((now.in(version_of(fence.kind)).value_or("") + "/").starts_with(fence.path + "/")) return false;
  const Fd cgroup = TRY(open_cgroup(version_of(fence.kind), fence.path));
  if (auto moved = write_existing("cgroup.procs", std::to_string(pid), cgroup.get()); !moved) {
    return moved.take_error().context(text("cannot move process {} into {}", pid, fence.path));
  }
  return true;
}

Result<void> remove_pbs_cgroup(const CgroupFence& fence) {
  if (!is_ours(fence.path)) return {};
  Result<Fd> parent = open_cgroup(version_of(fence.kind), std::string(parent_path(fence.path)));
  if (!parent) return parent.error().code == ENOENT ? Result<void>() : parent.take_error();
  const int64_t deadline = monotonic_ms() + kTimeToDieMs;
  while (!kill_and_remove(parent->get(), std::string(base_name(fence.path)))) {
    if (monotonic_ms() > deadline) return fail("processes in the cgroup {} do not end", fence.path);
    usleep(5000);
  }
  return {};
}

Result<void> remove_empty_pbs_cgroup(const CgroupFence& fence) {
  Result<Fd> parent = open_cgroup(version_of(fence.kind), std::string(parent_path(fence.path)));
  if (!parent) return parent.error().code == ENOENT ? Result<void>() : parent.take_error();
  if (is_empty(parent->get(), std::string(base_name(fence.path)), is_ours(fence.path))) return {};
  return fail("processes are still in the cgroup {}", fence.path);
}

}  // namespace gpufence
