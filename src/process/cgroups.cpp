#include "process/cgroups.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

// mountinfo writes space, tab, newline and backslash as \ooo.
std::string unescape(std::string_view input) {
  std::string plain;
  for (size_t i = 0; i < input.size(); ++i) {
    const auto code =
        input[i] == '\\' ? parse_number<unsigned char>(input.substr(i + 1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : input[i];
    if (code) i += 3;
  }
  return plain;
}

std::optional<CgroupMount> parse_mount(std::string_view line) {
  const size_t dash = line.find(" - cgroup");
  if (dash == std::string_view::npos) return std::nullopt;
  const auto before = split(line.substr(0, dash), ' ');
  const auto after = split(line.substr(dash + 3), ' ');
  const auto id = parse_number<int>(before[0]);
  if (!id || before.size() < 5 || after.size() < 3) return std::nullopt;
  const bool is_v2 = after[0] == "cgroup2";
  if (!is_v2 && (after[0] != "cgroup" || !contains(split(after[2], ','), "devices"))) return std::nullopt;
  return CgroupMount{*id, is_v2 ? CgroupVersion::v2 : CgroupVersion::v1, unescape(before[3]),
                     unescape(before[4])};
}

// `path` relative to `root`, if it is at or below it.
std::optional<std::string> below(std::string_view root, std::string_view path) {
  const auto rest = after_prefix(path, root == "/" ? "" : root);
  if (!rest || (!rest->empty() && rest->front() != '/') || contains(split(*rest, '/'), ".."))
    return std::nullopt;
  return text(".{}", *rest);
}

// mountinfo also lists covered mounts. The same path in the mount on top can be another cgroup altogether,
// and moving there would leave a fence.
Result<bool> is_on_mount(int fd, int mount_id) {
  const std::string info = TRY(read_file(text("/proc/self/fdinfo/{}", fd)));
  return parse_number<int>(field(info, "mnt_id", ':').value_or("")) == mount_id;
}

}  // namespace

CgroupPaths parse_cgroup_paths(std::string_view content) {
  CgroupPaths paths;
  for (const std::string_view line : lines(content)) {
    const auto number = cut(line, ':');
    const auto controllers = number ? cut(number->second, ':') : std::nullopt;
    if (!controllers) continue;
    const std::string& path = paths.all.emplace_back(controllers->second);
    if (number->first == "0" && controllers->first.empty()) paths.v2 = path;
    if (contains(split(controllers->first, ','), "devices")) paths.v1 = path;
  }
  return paths;
}

std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo) {
  std::vector<CgroupMount> mounts;
  for (const std::string_view line : lines(mountinfo)) {
    if (auto mount = parse_mount(line)) mounts.push_back(std::move(*mount));
  }
  return mounts;
}

Result<Fd> open_cgroup(const Cgroup& wanted) {
  const auto& [version, path] = wanted;
  for (const CgroupMount& mount : parse_cgroup_mounts(TRY(read_file("/proc/self/mountinfo")))) {
    const auto relative = mount.version == version ? below(mount.root, path) : std::nullopt;
    if (!relative) continue;
    const Result<Fd> top = open_directory(mount.mount_point);
    if (!top || !TRY(is_on_mount(top->get(), mount.id))) continue;
    Fd cgroup(openat(top->get(), relative->c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!cgroup) return fail_errno("cannot open the cgroup {}", path);
    return cgroup;
  }
  return fail("no {} is mounted that shows {}",
              version == CgroupVersion::v2 ? "cgroup v2 hierarchy" : "cgroup v1 devices controller", path)
      .with_code(ENODEV);
}

Result<CgroupPaths> cgroups_of(pid_t pid) {
  Result<std::string> content = read_file(pid == 0 ? "/proc/self/cgroup" : text("/proc/{}/cgroup", pid));
  if (!content && content.error().code == ENOENT && pid == 0 && exists("/proc/self")) return CgroupPaths{};
  return parse_cgroup_paths(TRY(std::move(content)));
}

}  // namespace gpufence
