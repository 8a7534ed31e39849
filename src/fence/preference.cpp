#include "fence/preference.h"

#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace gpufence {
namespace {

// These work in the namespace fence and not under Landlock. Docker works in both, and rootless Podman in
// neither.
constexpr std::array kRuntimes{"apptainer", "singularity", "enroot", "ch-run"};
// These mount too, but their presence says nothing: every desktop has bubblewrap.
constexpr std::array kOtherMounters{"bwrap", "podman"};
constexpr std::array kModuleVariables{"MODULEPATH", "MODULESHOME", "LOADEDMODULES", "LMOD_CMD"};

// Inside a user namespace they show as 65534, and are lost already.
bool has_supplementary_groups() {
  constexpr gid_t kUnmapped = 65534;
  std::vector<gid_t> groups(static_cast<size_t>(std::max(getgroups(0, nullptr), 0)));
  if (groups.empty() || getgroups(static_cast<int>(groups.size()), groups.data()) < 0) return false;
  const gid_t own = getegid();
  return std::any_of(groups.begin(), groups.end(), [&](gid_t id) { return id != own && id != kUnmapped; });
}

bool names_runtime(const std::vector<std::string>& command) {
  return std::any_of(command.begin(), command.end(), [](const std::string& word) {
    return std::any_of(kRuntimes.begin(), kRuntimes.end(),
                       [&](const char* name) { return has_text(word, name); });
  });
}

bool has_runtime_at_hand(const Environment& environment) {
  const std::string path = environment.get("PATH").value_or("/usr/bin:/bin");
  return std::any_of(kModuleVariables.begin(), kModuleVariables.end(),
                     [&](const char* name) { return environment.has(name); }) ||
         std::any_of(kRuntimes.begin(), kRuntimes.end(),
                     [&](const char* name) { return find_program(name, path).has_value(); });
}

// A file system that is mounted anew on an entry of / has no Landlock rule. No job reads the boot partition,
// which systemd mounts in this way by default.
bool has_expiring_top_folder() {
  const std::string table = read_file("/proc/self/mounts").value_or("");
  const auto mounts = lines(table);
  return std::any_of(mounts.begin(), mounts.end(), [](std::string_view mount) {
    const auto fields = words(mount);
    if (fields.size() < 4 || fields[2] != "autofs" || fields[1].rfind('/') != 0) return false;
    const auto options = split(fields[3], ',');
    return contains(options, "direct") && !contains(options, "timeout=0") && fields[1] != "/boot" &&
           fields[1] != "/efi";
  });
}

bool is_regular_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_script(const std::string& program, const Environment& environment) {
  const std::optional<std::string> path =
      has_text(program, "/") ? program : find_program(program, environment.get("PATH").value_or(""));
  const Result<Fd> file = path && is_regular_file(*path) ? open_file(*path, O_RDONLY) : Error{};
  std::array<char, 2> start{};
  return file && pread(file->get(), start.data(), start.size(), 0) > 0 && start == std::array{'#', '!'};
}

}  // namespace

FenceChoice automatic_choice(const Node& node, const Plan& plan, const Environment& environment,
                             const std::vector<std::string>& command) {
  const std::string_view program = command.empty() ? "" : base_name(command.front());
  if (contains(kRuntimes, program) || contains(kOtherMounters, program)) return FenceChoice::with_mounts;
  // Root needs no user namespace, and so keeps its groups.
  const bool prefers_landlock = geteuid() != 0 && has_supplementary_groups() &&
                                !closes_rocm_gpu(node, plan) && !names_runtime(command) &&
                                !has_runtime_at_hand(environment) && !has_expiring_top_folder();
  return prefers_landlock ? FenceChoice::with_groups : FenceChoice::automatic;
}

bool may_become_runtime(const std::vector<std::string>& command, const Environment& environment) {
  // A file may be a script, as in `bash job` and `python launch.py`.
  if (names_runtime(command) || std::any_of(command.begin() + 1, command.end(), is_regular_file)) return true;
  // So may a later word, as in `env A=1 wrapper` and `bash -c wrapper`. Each costs a search of PATH.
  size_t searches_left = 16;
  for (const std::string& argument : command) {
    for (const std::string_view word : words(argument)) {
      if (word.starts_with('-') || has_text(word, "=")) continue;
      if (word == "exec" || is_script(std::string(word), environment)) return true;
      if (--searches_left == 0) return false;
    }
  }
  return false;
}

bool closes_rocm_gpu(const Node& node, const Plan& plan) {
  return std::any_of(node.gpus.begin(), node.gpus.end(), [&](const Gpu& gpu) {
    return gpu.runtime == Runtime::rocm && gpu.reachable && plan.closes(gpu.nodes.front().number);
  });
}

}  // namespace gpufence
