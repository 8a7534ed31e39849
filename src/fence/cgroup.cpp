#include "fence/cgroup.h"

#include <dirent.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "fence/device_list.h"
#include "fence/device_program.h"

namespace gpufence {
namespace {

constexpr std::string_view kPrefix = "gpufence-";
constexpr std::string_view kDraftPrefix = "gpufence-draft-";
// Another launch may remove an empty cgroup between our making and entering it.
constexpr int kAttempts = 100;
constexpr int kDeepestNesting = 16;

FenceKind kind_of(CgroupVersion version) {
  return version == CgroupVersion::v2 ? FenceKind::cgroup2 : FenceKind::cgroup1;
}

// The kernel refuses to remove a cgroup with a process in it, so this cannot lift a fence.
bool remove_if_empty(int parent, const std::string& name, int depth = 0) {
  if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return true;
  struct stat status {};
  const bool has_children = fstatat(parent, name.c_str(), &status, 0) == 0 && status.st_nlink > 2;
  if (!has_children || depth == kDeepestNesting) return false;
  for (const DirectoryEntry& child : list_directory(name, parent).value_or({})) {
    if (child.type == DT_DIR && child.name.starts_with(kPrefix)) {
      remove_if_empty(parent, text("{}/{}", name, child.name), depth + 1);
    }
  }
  return unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0;
}

void remove_empty_fences(int parent) {
  for (const DirectoryEntry& entry : list_directory(".", parent).value_or({})) {
    if (entry.type != DT_DIR || !entry.name.starts_with(kPrefix)) continue;
    const auto builder = number_after<pid_t>(entry.name, kDraftPrefix);
    if (!builder || kill(*builder, 0) != 0) remove_if_empty(parent, entry.name);
  }
}

// Everyone may read it, whatever the umask: runtimes look at their own cgroup for limits.
Result<bool> make_cgroup(int parent, const std::string& name) {
  if (mkdirat(parent, name.c_str(), 0755) != 0) {
    if (errno == EEXIST) return false;
    return fail_errno("cannot make a cgroup");
  }
  if (fchmodat(parent, name.c_str(), 0755, 0) != 0 && errno != ENOENT)
    return fail_errno("cannot set the mode of a cgroup");
  return true;
}

// Where a user owns the parent, they could have made a cgroup of this name themselves.
Result<Fd> open_own_cgroup(int parent, const std::string& name) {
  Fd cgroup = TRY(open_directory(name, parent));
  struct stat status {};
  if (fstat(cgroup.get(), &status) != 0) return fail_errno("cannot examine the cgroup {}", name);
  if (status.st_uid != geteuid()) return fail("the cgroup {} was not made by gpufence", name);
  return cgroup;
}

// Every launch makes sure of the program, so it does not matter who made the cgroup or when they died.
Result<Fd> ready_v2(int parent, const std::string& name, const Plan& plan, bool& made) {
  made = TRY(make_cgroup(parent, name)) || made;
  Fd cgroup = TRY(open_own_cgroup(parent, name));
  TRY(attach_device_program(cgroup.get(), plan));
  return cgroup;
}

// v1 does not show its denials, so a cgroup gets its name only once all of them are written.
Result<Fd> ready_v1(int parent, const std::string& name, const Plan& plan, bool& made) {
  Result<Fd> existing = open_own_cgroup(parent, name);
  if (existing || existing.error().code != ENOENT) return existing;
  made = true;
  const std::string draft = text("{}{}", kDraftPrefix, getpid());
  unlinkat(parent, draft.c_str(), AT_REMOVEDIR);
  const auto build = [&]() -> Result<void> {
    if (!TRY(make_cgroup(parent, draft))) return fail("the cgroup {} is in the way", draft);
    TRY(write_device_rules(TRY(open_own_cgroup(parent, draft)).get(), plan));
    if (renameat(parent, draft.c_str(), parent, name.c_str()) != 0 && errno != EEXIST && errno != ENOTEMPTY) {
      return fail_errno("cannot name the cgroup {}", name);
    }
    return {};
  };
  Result<void> built = build();
  unlinkat(parent, draft.c_str(), AT_REMOVEDIR);
  TRY(std::move(built));
  return open_own_cgroup(parent, name);
}

// A child is reused only while its parent's own rules are those that it was made under.
Result<std::string> child_name(CgroupVersion version, int parent, const Plan& plan,
                               const Occupant& occupant) {
  const std::string inherited =
      TRY(version == CgroupVersion::v2 ? device_programs_in_force(parent)
                                       : read_file("devices.list", kDefaultFileLimit, parent));
  return text("{}{}{}{}-{:016x}", kPrefix, occupant.label, occupant.label.empty() ? "" : "-", occupant.uid,
              stable_hash(plan.fingerprint() + inherited));
}

Result<Fd> open_parent(CgroupVersion version, const std::string& path) {
  if (is_in_slurm_tree(path))
    return fail("the process is in Slurm's cgroup tree, where a child cgroup would leak");
  const auto parts = split(path, '/');
  if (std::count_if(parts.begin(), parts.end(),
                    [](std::string_view part) { return part.starts_with(kPrefix); }) >= kDeepestNesting) {
    return fail("fences are already nested {} deep", kDeepestNesting);
  }
  return open_cgroup(version, path);
}

Result<CgroupFence> enter_child(CgroupVersion version, const std::string& path, const Plan& plan,
                                const Occupant& occupant) {
  const Fd parent = TRY(open_parent(version, path));
  const std::string name = TRY(child_name(version, parent.get(), plan, occupant));
  const bool is_v2 = version == CgroupVersion::v2;
  bool made = false;
  const auto enter = [&]() -> Result<void> {
    const Fd child = TRY((is_v2 ? ready_v2 : ready_v1)(parent.get(), name, plan, made));
    return write_existing(!is_v2 && occupant.calling_thread_only ? "tasks" : "cgroup.procs",
                          std::to_string(occupant.pid), child.get());
  };
  Result<void> entered = enter();
  for (int attempt = 1; attempt < kAttempts && !entered; ++attempt) {
    const int code = entered.error().code;
    if (code != ENOENT && code != ENODEV && code != EBADF) break;
    entered = enter();
  }
  if (made) remove_empty_fences(parent.get());
  TRY(std::move(entered));
  return CgroupFence{kind_of(version), text("{}/{}", path == "/" ? "" : path, name)};
}

template <typename Attempt>
Result<CgroupFence> with_best_version(const CgroupPaths& current, const Attempt& attempt) {
  Error error = fail("no cgroup fence can be set");
  for (const CgroupVersion version : {CgroupVersion::v2, CgroupVersion::v1}) {
    if (!current.in(version)) continue;
    Result<CgroupFence> fence = attempt(version, *current.in(version));
    if (fence) return fence;
    error.hints.push_back(text("{}: {}", name_of(kind_of(version)), fence.error().message));
    if (error.code == 0 || error.code == ENODEV) error.code = fence.error().code;
  }
  if (error.hints.empty()) error.hints.emplace_back("cgroup: this kernel has no cgroups");
  return error;
}

}  // namespace

Result<CgroupFence> fence_in_child_cgroup(const CgroupPaths& current, const Plan& plan,
                                          const Occupant& occupant) {
  return with_best_version(current, [&](CgroupVersion version, const std::string& path) {
    return enter_child(version, path, plan, occupant);
  });
}

Result<FenceKind> likely_cgroup_fence(const CgroupPaths& current) {
  const auto look = [](CgroupVersion version, const std::string& path) -> Result<CgroupFence> {
    const Fd parent = TRY(open_parent(version, path));
    if (geteuid() != 0) return CgroupFence{kind_of(version), path};  // the service has mounts of its own
    if (faccessat(parent.get(), ".", W_OK, 0) != 0) return fail_errno("cannot make a cgroup");
    if (version == CgroupVersion::v2) TRY(device_programs_in_force(parent.get()));
    return CgroupFence{kind_of(version), path};
  };
  return TRY(with_best_version(current, look)).kind;
}

Result<CgroupFence> fence_cgroup_in_place(CgroupVersion version, const std::string& path, const Plan& plan) {
  if (path == "/") return fail("the root cgroup cannot be fenced: it holds the whole machine");
  const Fd cgroup = TRY(open_cgroup(version, path));
  Result<void> fenced =
      (version == CgroupVersion::v2 ? attach_device_program : write_device_rules)(cgroup.get(), plan);
  if (!fenced) return fenced.take_error().context(text("cannot fence the cgroup {}", path));
  return CgroupFence{kind_of(version), path};
}

bool remove_fence_cgroup(const CgroupFence& fence) {
  const std::string name(base_name(fence.path));
  if (!name.starts_with(kPrefix)) return false;
  const Result<Fd> parent = open_cgroup(version_of(fence.kind), std::string(parent_path(fence.path)));
  return parent ? remove_if_empty(parent->get(), name) : parent.error().code == ENOENT;
}

}  // namespace gpufence
