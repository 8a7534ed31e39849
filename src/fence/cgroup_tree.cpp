#include "fence/cgroup_tree.h"

#include <dirent.h>
#include <sys/stat.h>

#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

// Bounds every walk, since a user who owns a cgroup can nest others in it without end.
constexpr int kDeepest = 16;

std::vector<std::string> children_of(int parent, const std::string& name) {
  std::vector<std::string> children;
  struct stat status {};
  const bool has_some = fstatat(parent, name.c_str(), &status, 0) == 0 && status.st_nlink > 2;
  if (!has_some || std::count(name.begin(), name.end(), '/') >= kDeepest) return children;
  for (const DirectoryEntry& entry : list_directory(name, parent).value_or({})) {
    if (entry.type == DT_DIR) children.push_back(text("{}/{}", name, entry.name));
  }
  return children;
}

Result<void> add_members(int top, const std::string& name, std::vector<pid_t>& members) {
  Result<std::string> listed = read_file(name + "/cgroup.procs", kDefaultFileLimit, top);
  if (!listed && !contains(std::initializer_list<int>{ENOENT, ENODEV, EOPNOTSUPP}, listed.error().code))
    return listed.take_error();
  const std::string pids = std::move(listed).value_or("");
  for (const std::string_view word : words(pids)) {
    // A process of another PID namespace is listed as 0.
    if (const pid_t pid = parse_number<pid_t>(word).value_or(0); pid > 0) members.push_back(pid);
  }
  for (const std::string& child : children_of(top, name)) TRY(add_members(top, child, members));
  return {};
}

}  // namespace

Result<Fd> make_cgroup(int parent, const std::string& name) {
  const bool is_new = mkdirat(parent, name.c_str(), 0755) == 0;
  if (!is_new && errno != EEXIST) return fail_errno("cannot make a cgroup");
  Fd cgroup = TRY(open_roots_cgroup(parent, name));
  // Everyone may read it, whatever the umask: runtimes look at their own cgroup for limits.
  if (is_new && fchmod(cgroup.get(), 0755) != 0) return fail_errno("cannot set the mode of a cgroup");
  return cgroup;
}

Result<Cgroup> make_cgroup(const Cgroup& parent, const std::string& name) {
  TRY(make_cgroup(TRY(open_cgroup(parent)).get(), name));
  return parent.child(name);
}

Result<Fd> open_roots_cgroup(int parent, const std::string& name) {
  Fd cgroup = TRY(open_directory(name, parent));
  struct stat status {};
  if (fstat(cgroup.get(), &status) != 0) return fail_errno("cannot examine the cgroup {}", name);
  if (status.st_uid != geteuid()) return fail("the cgroup {} was not made by gpufence", name);
  return cgroup;
}

Result<bool> move_into(const Cgroup& cgroup, pid_t pid) {
  if (cgroup.encloses(TRY(cgroups_of(pid)))) return false;
  Result<void> moved = write_existing("cgroup.procs", std::to_string(pid), TRY(open_cgroup(cgroup)).get());
  if (!moved) return moved.take_error().context(text("cannot move process {} into {}", pid, cgroup.path));
  return true;
}

Result<std::vector<pid_t>> members_of(const Cgroup& cgroup) {
  std::vector<pid_t> members;
  Result<Fd> top = open_cgroup(cgroup);
  if (!top && top.error().code == ENOENT) return members;
  TRY(add_members(TRY(std::move(top)).get(), ".", members));
  return members;
}

bool remove_cgroup(int parent, const std::string& name) {
  for (const std::string& child : children_of(parent, name)) remove_cgroup(parent, child);
  return unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT;
}

bool remove_cgroup(const Cgroup& cgroup) {
  const std::string name(base_name(cgroup.path));
  if (!name.starts_with(kOwnCgroupPrefix)) return false;
  const Result<Fd> parent = open_cgroup({cgroup.version, std::string(parent_path(cgroup.path))});
  return parent ? remove_cgroup(parent->get(), name) : parent.error().code == ENOENT;
}

Result<uint64_t> cgroup_id(const Cgroup& cgroup) {
  uint64_t id = 0;
  alignas(file_handle) char room[sizeof(file_handle) + sizeof id] = {};
  auto* handle = reinterpret_cast<file_handle*>(room);
  handle->handle_bytes = sizeof id;
  int mount = 0;
  if (name_to_handle_at(TRY(open_cgroup(cgroup)).get(), "", handle, &mount, AT_EMPTY_PATH) != 0)
    return fail_errno("cannot identify the cgroup {}", cgroup.path);
  memcpy(&id, room + sizeof(file_handle), sizeof id);
  return id;
}

}  // namespace gpufence
