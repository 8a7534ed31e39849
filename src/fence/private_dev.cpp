#include "fence/private_dev.h"

#include <dirent.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>
#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "fence/ssh_config.h"
#include "fence/user_namespace.h"
#include "node/discover.h"
#include "node/driverless.h"

namespace gpufence {
namespace {

constexpr std::array<std::string_view, 4> kRebuiltFolders{"/dev", "/dev/dri", "/dev/dri/by-path",
                                                          "/dev/nvidia-caps"};
constexpr unsigned long kDevFlags = MS_NOSUID | MS_NODEV;

struct Entry {
  std::string path;  // starts with /dev/
  unsigned char type;
  bool is_rebuilt = false;  // a folder that is made anew, and not bound whole
};

struct Contents {
  std::vector<Entry> kept;  // a folder before what is in it
  size_t left_out = 0;
  bool has_open_gpu = false;
};

// Apptainer cannot bind a folder that has mounts in it, so this one stays whole where it can. A capability
// that appears in it later is of no use without its GPU's node, and only a MIG instance shares that with
// others.
bool may_stay_whole(const std::string& folder, const Plan& plan) {
  return folder == "/dev/nvidia-caps" &&
         std::none_of(plan.needed_nodes.begin(), plan.needed_nodes.end(),
                      [&](const DeviceNode& device) { return device.path.starts_with(folder); });
}

// Goes by device number, so a GPU under another name is left out too.
Result<void> survey(const std::string& folder, const Plan& plan, Contents& contents) {
  const std::vector<DirectoryEntry> entries = TRY(list_directory(folder));
  for (const DirectoryEntry& entry : entries) {
    std::string path = text("{}/{}", folder, entry.name);
    // Inside a fence or a container, a device is a mount on top of a plain file.
    if (entry.type == DT_CHR || entry.type == DT_REG) {
      struct stat status {};
      if (lstat(path.c_str(), &status) != 0) {
        if (errno == ENOENT) continue;
        return fail_errno("cannot examine {}", path);
      }
      if (S_ISCHR(status.st_mode) && plan.closes({major(status.st_rdev), minor(status.st_rdev)})) {
        if (!contents.has_open_gpu) {
          const Verdict verdict = verdict_on(path);
          contents.has_open_gpu = verdict == Verdict::open || verdict == Verdict::unknown;
        }
        ++contents.left_out;
        continue;
      }
    }
    contents.kept.push_back({path, entry.type, entry.type == DT_DIR && is_rebuilt_folder(path)});
    if (!contents.kept.back().is_rebuilt) continue;
    const auto [kept, left_out] = std::pair(contents.kept.size(), contents.left_out);
    TRY(survey(path, plan, contents));
    if (contents.left_out == left_out && may_stay_whole(path, plan)) {
      contents.kept.resize(kept);
      contents.kept.back().is_rebuilt = false;
    }
  }
  return {};
}

Result<void> bind_over(const std::string& source, const std::string& target, bool is_folder) {
  if ((is_folder ? mkdir(target.c_str(), 0755) : mknod(target.c_str(), S_IFREG | 0644, 0)) != 0 &&
      errno != EEXIST) {
    return fail_errno("cannot make {}", target);
  }
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0) {
    return fail_errno("cannot bind {}", target);
  }
  return {};
}

class Builder {
 public:
  explicit Builder(const Fd& real_dev) : real_dev_(text("/proc/self/fd/{}", real_dev.get())) {}

  Result<void> copy(const Entry& entry) const {
    if (entry.is_rebuilt) {
      if (mkdir(entry.path.c_str(), 0755) != 0) return fail_errno("cannot make {}", entry.path);
      return {};
    }
    Result<void> copied = entry.type == DT_LNK
                              ? copy_link(entry.path)
                              : bind_over(real(entry.path), entry.path, entry.type == DT_DIR);
    if (copied || copied.error().code != ENOENT || exists(real(entry.path))) return copied;
    remove(entry.path.c_str());  // it was unplugged meanwhile
    return {};
  }

  // A bound /dev/ptmx cannot find its terminals, so it must be a link to /dev/pts/ptmx. That one is usually
  // mode 000, and then only a new set of terminals will do. The caller's own stays, as /dev/console.
  Result<void> provide_terminals(const std::optional<std::string>& terminal) const {
    if (!exists("/dev/pts")) return {};
    if (symlink("pts/ptmx", "/dev/ptmx") != 0) return fail_errno("cannot make /dev/ptmx");
    if (ptmx_is_open()) return {};
    if (terminal) TRY(bind_over(*terminal, "/dev/console", false));
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620") !=
        0) {
      return fail_errno("cannot mount /dev/pts");
    }
    return {};
  }

 private:
  static bool ptmx_is_open() {
    struct stat status {};
    return stat("/dev/pts/ptmx", &status) == 0 && (status.st_mode & 0666) == 0666;
  }

  std::string real(const std::string& path) const { return real_dev_ + path.substr(4); }

  Result<void> copy_link(const std::string& path) const {
    const std::string target = TRY(read_link(real(path)));
    if (symlink(target.c_str(), path.c_str()) != 0) return fail_errno("cannot make {}", path);
    if (path.starts_with("/dev/dri/") && !exists(path)) unlink(path.c_str());
    return {};
  }

  std::string real_dev_;
};

std::optional<std::string> inherited_terminal() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat held {};
    struct stat named {};
    if (isatty(fd) == 0 || fstat(fd, &held) != 0) continue;
    std::string path = read_link(text("/proc/self/fd/{}", fd)).value_or("");
    if (path.starts_with("/dev/pts/") && stat(path.c_str(), &named) == 0 && named.st_dev == held.st_dev &&
        named.st_ino == held.st_ino) {
      return path;
    }
  }
  return std::nullopt;
}

// A working directory in the real /dev would reach everything in it.
Result<void> leave_real_dev() {
  std::array<char, PATH_MAX> path{};
  if (getcwd(path.data(), path.size()) == nullptr) {
    if (errno == ENOENT || errno == ERANGE || errno == ENAMETOOLONG)
      return {};  // deleted, or too deep to be /dev
    return fail_errno("cannot tell the working directory");
  }
  if (is_rebuilt_folder(path.data()) && chdir(path.data()) != 0)
    return fail_errno("cannot enter {}", path.data());
  return {};
}

Result<void> build(Contents contents, bool in_user_namespace) {
  const std::optional<std::string> terminal = inherited_terminal();
  const Fd real_dev = TRY(open_file("/dev", O_PATH | O_DIRECTORY));
  if (mount("gpufence", "/dev", "tmpfs", kDevFlags, "mode=0755,size=4m") != 0)
    return fail_errno("cannot mount /dev");
  const Builder builder(real_dev);
  // Links come last, so that those to a closed device can be told.
  std::stable_partition(contents.kept.begin(), contents.kept.end(),
                        [](const Entry& e) { return e.type != DT_LNK; });
  for (const Entry& entry : contents.kept) {
    if (entry.path != "/dev/ptmx") TRY(builder.copy(entry));
  }
  TRY(builder.provide_terminals(terminal));
  if (in_user_namespace) adopt_ssh_config("/dev");
  // Read-only, or the driver's libraries, as root, would make the missing nodes again.
  if (mount(nullptr, "/dev", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kDevFlags, nullptr) != 0) {
    return fail_errno("cannot make /dev read-only");
  }
  return leave_real_dev();
}

}  // namespace

bool is_rebuilt_folder(std::string_view path) {
  return contains(kRebuiltFolders, path);
}

Result<bool> enter_private_dev(const Plan& plan) {
  Contents contents;
  TRY(survey("/dev", plan, contents));
  // A driver that loads later makes its nodes in the real /dev.
  const bool knows_no_gpu = plan.closed_nodes.empty() && plan.granted.empty();
  if (!contents.has_open_gpu && !(knows_no_gpu && has_driverless_gpu())) return false;
  const bool in_user_namespace = TRY(enter_mount_namespace());
  const mode_t mask = umask(022);
  Result<void> built = build(std::move(contents), in_user_namespace);
  umask(mask);
  TRY(std::move(built));
  return true;
}

}  // namespace gpufence
