#include "mounts.h"

#include <dirent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <cstdlib>

#include "base/files.h"
#include "base/installation.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "driver/driver.h"
#include "layout.h"

namespace gpufence::sim {
namespace {

constexpr const char* kSysFolders[] = {"class", "devices", "bus/pci", "dev/char", "module"};
// Below /sys, so that links to it also work in a container that is given /sys.
constexpr char kRealSys[] = "/sys/devices/.real";

std::string in_sim_folder(std::string_view name) {
  return text("{}/{}", kSimFolder, name);
}

void unmount_all(const std::string& path) {
  while (umount2(path.c_str(), MNT_DETACH) == 0) {
  }
}

Result<void> attach(const std::string& source, const std::string& target, unsigned long how = MS_BIND) {
  if (mount(source.c_str(), target.c_str(), nullptr, how, nullptr) != 0) {
    return fail_errno("cannot mount {} on {}", source, target);
  }
  return {};
}

// Shows at `path` what the folder `lower` holds, and sends every change to memory.
Result<void> overlay(const std::string& lower, const std::string& path) {
  if (!exists(lower)) return {};
  const std::string store = in_sim_folder("changes" + path);
  TRY(make_directories(store + "/upper", 0755));
  TRY(make_directories(store + "/work", 0755));
  return mount_new("overlay", path,
                   text("lowerdir={},upperdir={}/upper,workdir={}/work", lower, store, store));
}

Result<void> create(const Entry& entry) {
  const char* path = entry.path.c_str();
  if (S_ISDIR(entry.mode)) return make_directories(entry.path, entry.mode & ALLPERMS);
  TRY(make_directories(std::string(parent_path(entry.path)), 0755));
  unlink(path);
  if ((S_ISLNK(entry.mode) ? symlink(entry.content.c_str(), path) : mknod(path, entry.mode, entry.device)) !=
      0) {
    return fail_errno("cannot make {}", entry.path);
  }
  return S_ISREG(entry.mode) ? write_existing(entry.path, entry.content) : Result<void>{};
}

Result<std::string> read_stand_in(const char* name) {
  auto library = read_file(TRY(installed_path(text("lib/gpufence/sim/{}", name))), size_t{256} << 20);
  if (!library) return library.take_error().hint("the stand-in driver is installed with gpufence-sim");
  return library;
}

// Files that the new mounts would cover. Containers mount the first two, and systemd keeps one in /run.
Result<std::vector<Entry>> files_to_carry(bool with_driver) {
  std::vector<Entry> entries;
  for (const char* path : {"/etc/hosts", "/etc/resolv.conf"}) {
    if (auto content = read_file(path)) entries.push_back({path, S_IFREG | 0644, content.take()});
  }
  if (!with_driver) return entries;
  for (const char* name : {"preload.so", "driver.so"})
    entries.push_back({text(STAND_IN_FOLDER "/{}", name), S_IFREG | 0755, TRY(read_stand_in(name))});
  const std::string preloaded = read_file("/etc/ld.so.preload").value_or("");
  entries.push_back({"/etc/ld.so.preload", S_IFREG | 0644, preloaded + "\n" STAND_IN_FOLDER "/preload.so\n"});
  entries.push_back({"/etc/ld.so.conf.d/00-gpufence-sim.conf", S_IFREG | 0644, in_sim_folder("lib\n")});
  return entries;
}

Result<void> replace_dev() {
  const std::string dev = in_sim_folder("dev");
  TRY(mount_new("tmpfs", dev, "mode=755"));
  TRY(mount_new("tmpfs", dev + "/shm", "mode=1777"));
  TRY(mount_new("devpts", dev + "/pts", "newinstance,ptmxmode=000,mode=620,gid=5"));
  // The caller's terminal is not in the new devpts, and ttyname(3) needs some name for it.
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const char* terminal = ttyname(fd);
    if (terminal == nullptr) continue;
    TRY(create({dev + "/console", S_IFREG | 0600}));
    TRY(attach(terminal, dev + "/console"));
    break;
  }
  unmount_all("/dev");
  TRY(attach(dev, "/dev", MS_MOVE));
  rmdir(dev.c_str());
  return {};
}

void unmount_cgroups() {
  const std::string table = read_file("/proc/self/mounts").value_or("");
  for (const std::string_view line : lines(table)) {
    const auto fields = words(line);
    if (fields.size() > 2 && fields[2].starts_with("cgroup")) unmount_all(std::string(fields[1]));
  }
}

Result<void> replace_sys() {
  // A new sysfs has no cgroup mounts below it, and shows the caller's own network namespace.
  unmount_all("/sys");
  unmount_cgroups();
  TRY(mount_new("sysfs", "/sys", ""));
  for (const char* folder : kSysFolders) TRY(mount_new("tmpfs", text("/sys/{}", folder), "mode=755"));
  TRY(mount_new("sysfs", kRealSys, ""));
  TRY(make_directories("/sys/devices/system", 0755));
  return attach(text("{}/devices/system", kRealSys), "/sys/devices/system");
}

// sysfs cannot be a layer of an overlay, so links lead to what the simulated `folder` lacks.
Result<void> link_to_real_sys(const std::string& folder) {
  for (const DirectoryEntry& entry : list_directory(text("{}/{}", kRealSys, folder)).value_or({})) {
    if (entry.name == "drm" || entry.name == "kfd" || entry.name.starts_with("226:")) continue;
    const std::string name = folder + "/" + entry.name;
    const std::string real = text("{}/{}", kRealSys, name);
    const std::string shown = "/sys/" + name;
    if (!exists(shown)) {
      TRY(create({shown, S_IFLNK, read_link(real).value_or(real)}));
    } else if (entry.type == DT_DIR && name != "devices/system" && !exists(shown + "/vendor")) {
      TRY(link_to_real_sys(name));
    }
  }
  return {};
}

void put_first(const char* variable, const std::string& folder) {
  const char* inherited = getenv(variable);
  const std::string rest = inherited != nullptr && *inherited != '\0' ? text(":{}", inherited) : "";
  setenv(variable, (folder + rest).c_str(), 1);
}

// The loader's cache is for daemons and logins, which start with a clean environment.
Result<void> publish(const NvidiaLibraries& libraries) {
  for (const std::string part : {"lib", "bin"})
    TRY(overlay(libraries.folder + "/" + part, in_sim_folder(part)));
  put_first("LD_LIBRARY_PATH", in_sim_folder("lib"));
  put_first("PATH", in_sim_folder("bin"));
  TRY(overlay("/var/cache/ldconfig", "/var/cache/ldconfig"));
  // -X: change no link in the machine's library folders.
  if (exists("/sbin/ldconfig")) TRY(output_of({"/sbin/ldconfig", "-X"}, 120'000));
  return {};
}

Result<void> mount_and_fill(const NodeSpec& node, const std::optional<NvidiaLibraries>& libraries) {
  const std::vector<Entry> carried = TRY(files_to_carry(libraries || node.has("amd")));
  const std::vector<Entry> entries = lay_out(node, TRY(read_file("/proc/devices")));
  TRY(mount_new("tmpfs", "/run", "mode=755"));
  // A user namespace may mount a new proc only while one with nothing over it is mounted.
  TRY(mount_new("proc", in_sim_folder("proc"), ""));
  TRY(overlay("/etc", "/etc"));
  if (exists("/etc/gpufence")) TRY(mount_new("tmpfs", "/etc/gpufence", "mode=755"));
  // The overlay is only so that the folder can be made.
  if (!exists("/var/lib/gpufence")) TRY(overlay("/var/lib", "/var/lib"));
  TRY(mount_new("tmpfs", "/var/lib/gpufence", "mode=755"));
  TRY(mount_new("tmpfs", "/proc/driver", "mode=755"));
  TRY(replace_sys());
  TRY(replace_dev());
  for (const Entry& entry : carried) TRY(create(entry));
  for (const Entry& entry : entries) TRY(create(entry));
  for (const char* folder : kSysFolders) TRY(link_to_real_sys(folder));
  TRY(attach(kProcDevicesPath, "/proc/devices"));
  // The node is a machine, even where the simulator runs in a container.
  if (exists("/.dockerenv")) TRY(attach("/dev/null", "/.dockerenv"));
  return libraries ? publish(*libraries) : Result<void>{};
}

}  // namespace

Result<void> make_mounts_private() {
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
    return fail_errno("cannot make a mount namespace").hint("a container needs to be privileged for this");
  }
  return {};
}

Result<void> mount_new(const char* type, const std::string& path, const std::string& options) {
  TRY(make_directories(path, 0755));
  if (mount(type, path.c_str(), type, 0, options.c_str()) != 0) {
    return fail_errno("cannot mount {} on {}", type, path);
  }
  return {};
}

Result<void> lay_over_machine(const NodeSpec& node, const std::optional<NvidiaLibraries>& libraries) {
  const std::string working_folder = read_link("/proc/self/cwd").value_or("/");
  const mode_t mask = umask(0);
  Result<void> done = mount_and_fill(node, libraries);
  umask(mask);
  // Otherwise a relative path could still lead into the machine's own /etc or /dev.
  if (done && chdir(working_folder.c_str()) != 0 && chdir("/") != 0) return fail_errno("cannot enter /");
  return done;
}

}  // namespace gpufence::sim
