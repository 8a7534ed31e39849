#include "fence/private_dev.h"

#include <dirent.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "fence/ssh_config.h"
#include "fence/user_namespace.h"

namespace gpufence {
namespace {

constexpr unsigned long kDevFlags = MS_NOSUID | MS_NODEV;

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
  explicit Builder(const Fd& real_dev)
      : real_dev_(text("/proc/self/fd/{}", real_dev.get())), real_dev_fd_(real_dev.get()) {}

  Result<void> copy(const DevEntry& entry) const {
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
    const std::string target = TRY(read_link("." + path.substr(4), real_dev_fd_));
    if (path.starts_with("/dev/dri/") &&
        !exists(target.starts_with('/') ? target : text("{}/{}", parent_path(path), target)))
      return {};
    if (symlink(target.c_str(), path.c_str()) != 0) return fail_errno("cannot make {}", path);
    return {};
  }

  std::string real_dev_;
  int real_dev_fd_;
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

Result<void> build(DevSurvey contents, bool in_user_namespace) {
  const std::optional<std::string> terminal = inherited_terminal();
  const Fd real_dev = TRY(open_file("/dev", O_PATH | O_DIRECTORY));
  if (mount("gpufence", "/dev", "tmpfs", kDevFlags, "mode=0755,size=4m") != 0)
    return fail_errno("cannot mount /dev");
  const Builder builder(real_dev);
  // Links come last, so that those to a closed device can be told.
  std::stable_partition(contents.kept.begin(), contents.kept.end(),
                        [](const DevEntry& e) { return e.type != DT_LNK; });
  for (const DevEntry& entry : contents.kept) {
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

Result<void> enter_private_dev(DevSurvey contents) {
  const bool in_user_namespace = TRY(enter_mount_namespace());
  const mode_t mask = umask(022);
  Result<void> built = build(std::move(contents), in_user_namespace);
  umask(mask);
  if (!built) return built.take_error().with_code(ENOTRECOVERABLE);
  return {};
}

}  // namespace gpufence
