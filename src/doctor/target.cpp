#include "doctor/target.h"

#include <grp.h>
#include <sched.h>

#include "base/descriptors.h"
#include "base/text.h"
#include "doctor/advisers.h"

namespace gpufence::doctor {
namespace {

// A title is padded with zero bytes or with spaces, to the end of where the variables were.
bool has_written_over_variables(pid_t pid) {
  const std::string block = read_file(text("/proc/{}/environ", pid)).value_or("");
  return !block.empty() && (!has_text(block, "=") || block.ends_with(std::string(2, '\0')));
}

bool shares_namespace(pid_t pid, const char* kind) {
  const auto name_for = [&](pid_t one) { return read_link(text("/proc/{}/ns/{}", one, kind)).value_or(""); };
  return name_for(pid) == name_for(getpid());
}

Result<void> give_up_root(uid_t uid, gid_t gid, const std::vector<gid_t>& groups) {
  // Once this child runs a scheduler's command, the owner can trace it.
  std::vector<VariableChange> kept;
  const auto keep = [&](std::string_view names) {
    for (const std::string_view name : words(names))
      kept.push_back({std::string(name), Environment::current().get(name)});
  };
  keep("PATH LD_LIBRARY_PATH");
  for (const Adviser* adviser : advisers()) keep(adviser->needed_variables);
  clearenv();
  TRY(change_environment(kept));
  setsid();
  for (const int fd : open_descriptors().value_or({})) {
    if (fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }

  if (chdir("/") != 0 || setgroups(groups.size(), groups.data()) != 0 || setresgid(gid, gid, gid) != 0 ||
      setresuid(uid, uid, uid) != 0) {
    return fail_errno("cannot take the ids of user {}", uid);
  }
  return {};
}

}  // namespace

Target::Target(Process process, Fd root, std::string working_folder, ProcStatus status)
    : process_(std::move(process)),
      root_folder_(std::move(root)),
      root_(text("/proc/self/fd/{}", root_folder_.get()), std::move(working_folder),
            read_file(text("/proc/{}/mountinfo", process_.pid)).value_or("")),
      status_(std::move(status)) {}

Result<Target> Target::open(pid_t pid) {
  if (process_state(pid) == 'Z') return fail("process {} has ended", pid);
  Result<Process> process = read_process(pid);
  if (!process && (process.error().code == EACCES || process.error().code == EPERM)) {
    return fail(
        "only root, or an owner that is outside any container, namespace fence or landlock fence, may look "
        "at process {}",
        pid);
  }
  Process found = TRY(std::move(process));
  Fd root = TRY(open_file(text("/proc/{}/root", pid), O_PATH | O_DIRECTORY));
  std::optional<ProcStatus> status = proc_status(pid);
  if (!status) return fail("process {} has ended", pid);
  // Both links are given from the top of the process's mounts, which after a chroot is above its root.
  const std::string top = read_link(text("/proc/{}/root", pid)).value_or("/");
  const std::string here = read_link(text("/proc/{}/cwd", pid)).value_or("/");
  Target target(std::move(found), std::move(root), std::string(after_prefix(here, top).value_or("")),
                std::move(*status));

  target.shares_root_ = top == "/" && shares_namespace(pid, "mnt");
  target.shares_pids_ = shares_namespace(pid, "pid");
  target.shows_variables_ = pid == getpid() || !has_written_over_variables(pid);
  if (target.shows_variables_ || has_written_over_variables(target.status_.parent)) return target;
  Result<Process> starter = read_process(target.status_.parent);
  if (starter && starter->uid == target.process_.uid)
    target.parent_variables_ = std::move(starter->environment);
  return target;
}

Result<void> Target::join_cgroups() const {
  const CgroupPaths own = TRY(cgroups_of(0));
  for (const CgroupVersion version : {CgroupVersion::v1, CgroupVersion::v2}) {
    const std::optional<std::string>& path = process_.cgroups.in(version);
    if (!path || path == own.in(version)) continue;
    TRY(write_existing("cgroup.procs", "0", TRY(open_cgroup({version, *path})).get()));
  }
  return {};
}

Result<void> Target::become_owner() const {
  if (geteuid() != 0 || process_.uid == 0) return {};
  return give_up_root(process_.uid, status_.gid, status_.groups);
}

Result<void> Target::distrust_container_root() const {
  constexpr uid_t kNobody = 65534;
  if (geteuid() != 0 || shares_namespace(process_.pid, "mnt")) return {};
  return give_up_root(kNobody, kNobody, {});
}

Result<void> Target::enter_root() const {
  if (!shares_root_) {
    if (!shares_pids_) return fail("its container has process ids of its own");
    // The new namespace maps no user, so the right to change the root ends at the next exec.
    if (unshare(CLONE_NEWUSER) != 0 || fchdir(root_folder_.get()) != 0 || chroot(".") != 0)
      return fail_errno("cannot enter its root");
  }
  if (chdir(("/" + root_.working_folder()).c_str()) != 0 && chdir("/") != 0)
    return fail_errno("cannot enter its root");
  return {};
}

}  // namespace gpufence::doctor
