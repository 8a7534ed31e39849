#include "fence/user_namespace.h"

#include <sched.h>
#include <sys/mount.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "node/landlock_notice.h"

namespace gpufence {
namespace {

struct Restriction {
  const char* file;
  const char* forbidding_value;
  const char* cause;
  const char* cure;
};

constexpr std::array kRestrictions{
    Restriction{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
                "AppArmor forbids unprivileged user namespaces (the default from Ubuntu 24.04 on)",
                "give gpufence an AppArmor profile with 'userns,', or set "
                "kernel.apparmor_restrict_unprivileged_userns=0"},
    Restriction{"/proc/sys/user/max_user_namespaces", "0",
                "user namespaces are turned off (user.max_user_namespaces = 0)",
                "raise user.max_user_namespaces"},
    Restriction{"/proc/sys/kernel/unprivileged_userns_clone", "0",
                "unprivileged user namespaces are turned off (kernel.unprivileged_userns_clone = 0)",
                "set kernel.unprivileged_userns_clone=1"},
};

bool applies(const Restriction& restriction) {
  return trim(read_file(restriction.file).value_or("")) == restriction.forbidding_value;
}

Error explained(Error error) {
  for (const Restriction& restriction : kRestrictions) {
    if (applies(restriction)) {
      return fail("{}", restriction.cause).hint(text("an administrator can {}", restriction.cure));
    }
  }
  if (error.code == ENOSPC) error.message += " (too many namespaces exist, or they nest too deep)";
  if (error.code == EPERM) error.message += " (a chroot, a seccomp filter or a security module forbids it)";
  return error;
}

// Mounts from outside, such as an automounted home folder, still arrive.
Result<void> stop_mounts_spreading() {
  if (mount(nullptr, "/dev", nullptr, MS_REC | MS_SLAVE, nullptr) == 0) return {};
  if (errno == EINVAL && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0) return {};
  return fail_errno("cannot make /dev private");
}

Result<void> keep_ids(uid_t uid, gid_t gid) {
  TRY(write_existing("/proc/self/setgroups", "deny"));
  TRY(write_existing("/proc/self/gid_map", text("{0} {0} 1", gid)));
  TRY(write_existing("/proc/self/uid_map", text("{0} {0} 1", uid)));
  return stop_mounts_spreading();
}

}  // namespace

Result<bool> enter_mount_namespace() {
  if (is_in_landlock_fence()) return fail("the enclosing landlock fence forbids mounts");
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  if (uid == 0 && unshare(CLONE_NEWNS) == 0) {
    if (auto stopped = stop_mounts_spreading(); !stopped)
      return stopped.take_error().with_code(ENOTRECOVERABLE);
    return false;
  }
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return explained(fail_errno("cannot make a user namespace"));
  if (auto kept = keep_ids(uid, gid); !kept) return explained(kept.take_error()).with_code(ENOTRECOVERABLE);
  return true;
}

bool namespace_may_be_a_dead_end() {
  return applies(kRestrictions.front());
}

Result<void> hold_mount_namespace() {
  constexpr int kAboveThoseOfScripts = 10;
  const Fd mounts = TRY(open_file("/proc/self/ns/mnt", O_RDONLY));
  if (fcntl(mounts.get(), F_DUPFD, kAboveThoseOfScripts) < 0) return fail_errno("cannot hold the namespace");
  return {};
}

}  // namespace gpufence
