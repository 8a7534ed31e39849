#include "cgroup.h"

#include <dirent.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <csignal>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "mounts.h"

namespace gpufence::sim {
namespace {

constexpr char kRoot[] = "/sys/fs/cgroup";
constexpr char kPrefix[] = "gpufence-simulated-";
constexpr int kRemoveLimitMs = 30'000;
constexpr int kSweepLimitMs = 200;

bool machine_has(const std::string& hierarchy) {
  return has_text(read_file("/proc/self/cgroup").value_or(""), ":" + hierarchy + ":/");
}

// The empty name stands for the v2 hierarchy, as in /proc/self/cgroup.
std::vector<std::string> hierarchies(CgroupVersion version) {
  if (version == CgroupVersion::v2) return {""};
  // In this order, because a frozen process must be thawed to die.
  std::vector<std::string> names{"freezer", "devices"};
  // Otherwise a command that mounts cgroup2 itself would get the caller's cgroup.
  if (version == CgroupVersion::hybrid || machine_has("")) names.emplace_back();
  return names;
}

Result<void> mount_hierarchy(const std::string& hierarchy, const std::string& path) {
  return mount_new(hierarchy.empty() ? "cgroup2" : "cgroup", path, hierarchy);
}

// One pass, deepest first. True once the cgroup has gone.
bool kill_and_remove(int parent, const std::string& path) {
  const std::string processes = read_file(path + "/cgroup.procs", kDefaultFileLimit, parent).value_or("");
  for (const std::string_view word : words(processes)) {
    // A process of another PID namespace is listed as 0.
    if (const pid_t pid = parse_number<pid_t>(word).value_or(0); pid > 0) kill(pid, SIGKILL);
  }
  static_cast<void>(write_existing(path + "/cgroup.kill", "1", parent));
  static_cast<void>(write_existing(path + "/freezer.state", "THAWED", parent));
  for (const DirectoryEntry& entry : list_directory(path, parent).value_or({})) {
    if (entry.type == DT_DIR) kill_and_remove(parent, path + "/" + entry.name);
  }
  return unlinkat(parent, path.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool remove_within(int limit_ms, int parent, const std::string& name) {
  for (const int64_t deadline = monotonic_ms() + limit_ms; !kill_and_remove(parent, name); usleep(5000)) {
    if (monotonic_ms() > deadline) return false;
  }
  return true;
}

// Not the folder, which slurmstepd locks.
Result<Fd> open_for_locking(int parent, const std::string& name) {
  return open_file(name + "/cgroup.procs", O_RDONLY, parent);
}

// A simulator keeps its cgroup locked, so one that can be locked was left by a simulator that was killed.
void sweep(int parent) {
  for (const std::string& name : names_in(".", parent).value_or({})) {
    if (!name.starts_with(kPrefix)) continue;
    const Result<Fd> cgroup = open_for_locking(parent, name);
    if (cgroup && flock(cgroup->get(), LOCK_EX | LOCK_NB) == 0) remove_within(kSweepLimitMs, parent, name);
  }
}

// Until it is locked, another simulator's sweep can take the new cgroup away.
Result<Fd> make_locked(int parent, const std::string& name) {
  for (;;) {
    if (mkdirat(parent, name.c_str(), 0755) != 0) return fail_errno("cannot make the cgroup {}", name);
    Result<Fd> cgroup = open_for_locking(parent, name);
    if (cgroup && flock(cgroup->get(), LOCK_EX) != 0) return fail_errno("cannot lock the cgroup {}", name);
    if (exists(name, parent)) return cgroup;
  }
}

}  // namespace

CgroupVersion default_cgroup_version() {
  return machine_has("") ? CgroupVersion::v2 : CgroupVersion::v1;
}

Result<void> OwnCgroup::create() {
  for (const std::string& hierarchy : hierarchies(version_)) {
    if (machine_has(hierarchy)) continue;
    if (hierarchy.empty())
      return fail("cannot present cgroup v2: this machine has only v1").hint("use --cgroup v1");
    return fail("cannot present cgroup v1: this machine has no v1 hierarchy for `{}`", hierarchy)
        .hint("use --cgroup v2, or a machine booted with cgroup v1");
  }
  uint32_t random = 0;
  if (getrandom(&random, sizeof random, 0) < 0) return fail_errno("cannot name a cgroup");
  name_ = text("{}{:08x}", kPrefix, random);

  // In a new cgroup namespace, a new mount shows the caller's cgroup, wherever the machine mounts it.
  if (unshare(CLONE_NEWCGROUP) != 0) return fail_errno("cannot make a cgroup namespace");
  TRY(mount_new("tmpfs", kRoot, ""));
  for (const std::string& hierarchy : hierarchies(version_)) {
    TRY(mount_hierarchy(hierarchy, kRoot));
    Fd parent = TRY(open_directory(kRoot));
    umount2(kRoot, MNT_DETACH);
    sweep(parent.get());
    locks_.push_back(TRY(make_locked(parent.get(), name_)));
    parents_.push_back(std::move(parent));
    if (fchmodat(parents_.back().get(), name_.c_str(), 0755, 0) != 0)
      return fail_errno("cannot set the mode of the cgroup {}", name_);
  }
  return {};
}

Result<void> OwnCgroup::enter() const {
  for (const Fd& parent : parents_) TRY(write_existing(name_ + "/cgroup.procs", "0", parent.get()));
  if (unshare(CLONE_NEWCGROUP) != 0) return fail_errno("cannot make a cgroup namespace");
  return {};
}

Result<void> OwnCgroup::present() const {
  if (version_ == CgroupVersion::v2) return mount_hierarchy("", kRoot);
  TRY(mount_new("tmpfs", kRoot, "mode=755"));
  for (const std::string& hierarchy : hierarchies(version_)) {
    if (hierarchy.empty() && version_ == CgroupVersion::v1) continue;
    TRY(mount_hierarchy(hierarchy, text("{}/{}", kRoot, hierarchy.empty() ? "unified" : hierarchy)));
  }
  return {};
}

Result<void> OwnCgroup::remove() {
  for (const Fd& parent : parents_) {
    if (!remove_within(kRemoveLimitMs, parent.get(), name_))
      return fail_errno("cannot remove the cgroup {}", name_);
  }
  parents_.clear();
  return {};
}

}  // namespace gpufence::sim
