#include "fence/landlock.h"

#include <dirent.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "base/text.h"
#include "node/landlock_notice.h"

namespace gpufence {
namespace {

// The headers of older systems have no Landlock. These numbers are the same on x86-64, Arm and POWER.
constexpr long kCreateRuleset = 444, kAddRule = 445, kRestrictSelf = 446;
constexpr unsigned kAskForVersion = 1;
constexpr int kPathBeneath = 1;
constexpr uint64_t kWriteFile = 1U << 1, kReadFile = 1U << 2, kRefer = 1U << 13, kIoctlDevice = 1U << 15;
constexpr unsigned kNoLogBeforeExec = 1;
constexpr long kVersionWithRefer = 2, kVersionWithIoctl = 5, kVersionWithLog = 7;

struct [[gnu::packed]] PathRule {
  uint64_t rights;
  int32_t fd;
};

Result<long> usable_version() {
  const long version = syscall(kCreateRuleset, nullptr, 0, kAskForVersion);
  if (version >= kVersionWithRefer) return version;
  if (version > 0) return fail("before Linux 5.19, Landlock lets no file move from one folder to another");
  if (errno == ENOSYS) return fail("this kernel has no Landlock, or a seccomp filter hides it");
  if (errno == EOPNOTSUPP) {
    return fail("Landlock is turned off")
        .hint("an administrator can add 'landlock' to the list of lsm= on the kernel's command line");
  }
  return fail_errno("cannot use Landlock");
}

// Of a network file system it asks the cache, and does not wait for the server.
Result<struct statx> identify(const std::string& path, int at = AT_FDCWD) {
  struct statx status {};
  if (statx(at, at == AT_FDCWD ? path.c_str() : "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
            STATX_TYPE | STATX_INO, &status) != 0) {
    return fail_errno("cannot examine {}", path);
  }
  return status;
}

class Ruleset {
 public:
  Ruleset(Fd fd, uint64_t rights, const Plan& plan) : fd_(std::move(fd)), rights_(rights), plan_(plan) {}

  // A rule belongs to the file and not to its name. One on another mount of this folder would open all of it.
  Result<void> never_permit(const std::string& folder) {
    split_.push_back(TRY(identify(folder)));
    return {};
  }

  Result<void> permit(const std::string& path, unsigned char type) const {
    if (type == DT_LNK) return {};
    Result<void> added = add_rule(path, type == DT_DIR);
    // What has gone, or has lost its server, is of no use outside the fence either.
    if (!added && !exists(type == DT_DIR ? path + "/." : path)) return {};
    return added;
  }

  Result<void> enforce(unsigned flags) const {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("cannot set no_new_privs");
    if (syscall(kRestrictSelf, fd_.get(), flags) == 0) return {};
    return errno == E2BIG ? fail("the kernel lets it nest no deeper")
                          : fail_errno("cannot enforce the rules");
  }

 private:
  Result<void> add_rule(const std::string& path, bool is_folder) const {
    // O_DIRECTORY brings in an automount. Landlock would pass over a rule on the folder that it covers.
    const Fd file = TRY(open_file(path, O_PATH | O_NOFOLLOW | (is_folder ? O_DIRECTORY : 0)));
    const struct statx status = TRY(identify(path, file.get()));
    if (leads_to_closed_device(status)) return {};
    const PathRule rule{S_ISDIR(status.stx_mode) ? rights_ : rights_ & ~kRefer, file.get()};
    // EBADFD is for files that Landlock never restricts, such as a namespace's.
    if (syscall(kAddRule, fd_.get(), kPathBeneath, &rule, 0) != 0 && errno != EBADFD)
      return fail_errno("cannot permit {}", path);
    return {};
  }

  bool leads_to_closed_device(const struct statx& file) const {
    if (S_ISCHR(file.stx_mode)) return plan_.closes({file.stx_rdev_major, file.stx_rdev_minor});
    return std::any_of(split_.begin(), split_.end(), [&](const struct statx& folder) {
      return folder.stx_ino == file.stx_ino && folder.stx_dev_major == file.stx_dev_major &&
             folder.stx_dev_minor == file.stx_dev_minor;
    });
  }

  Fd fd_;
  uint64_t rights_;
  const Plan& plan_;
  std::vector<struct statx> split_;
};

Result<Ruleset> rules_for(const Plan& plan, const DevSurvey& dev, long version) {
  // Unless the rules speak of kRefer, no file can move between folders. A device can be opened for neither
  // reading nor writing, and still takes ioctls.
  const uint64_t rights = kReadFile | kWriteFile | kRefer | (version >= kVersionWithIoctl ? kIoctlDevice : 0);
  Fd fd(static_cast<int>(syscall(kCreateRuleset, &rights, sizeof rights, 0)));
  if (!fd) return fail_errno("cannot make a ruleset");
  Ruleset rules(std::move(fd), rights, plan);
  TRY(rules.never_permit("/"));
  TRY(rules.never_permit("/dev"));
  for (const DevEntry& entry : dev.kept) {
    if (entry.is_rebuilt) TRY(rules.never_permit(entry.path));
  }
  const std::vector<DirectoryEntry> top = TRY(list_directory("/"));
  for (const DirectoryEntry& entry : top) TRY(rules.permit("/" + entry.name, entry.type));
  for (const DevEntry& entry : dev.kept) TRY(rules.permit(entry.path, entry.type));
  return rules;
}

}  // namespace

Result<void> enter_landlock(const Plan& plan, const DevSurvey& dev) {
  const long version = TRY(usable_version());
  // The opens that confirm the fence do not belong in the audit log.
  TRY(TRY(rules_for(plan, dev, version)).enforce(version >= kVersionWithLog ? kNoLogBeforeExec : 0));
  std::vector<std::pair<DeviceNumber, DeviceNumber>> closed;
  closed.reserve(plan.closed.size());
  for (const DeviceRange& range : plan.closed)
    closed.push_back({{range.major_number, range.first}, {range.major_number, range.last}});
  if (auto left = leave_landlock_notice(closed); !left) return left.take_error().with_code(ENOTRECOVERABLE);
  return {};
}

}  // namespace gpufence
