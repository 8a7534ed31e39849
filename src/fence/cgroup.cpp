#include "fence/cgroup.h"

#include <dirent.h>

#include <csignal>
#include <cstdio>
#include <functional>

#include "base/files.h"
#include "base/text.h"
#include "fence/bpf.h"
#include "fence/cgroup_tree.h"
#include "fence/device_list.h"
#include "fence/device_program.h"

namespace gpufence {
namespace {

constexpr std::string_view kSharedPrefix = "gpufence-";
constexpr std::string_view kDraftPrefix = "gpufence-draft-";
// Another launch may remove an empty cgroup between our making and entering it.
constexpr int kAttempts = 100;
constexpr int kDeepestNesting = 16;

void remove_empty_fences(int parent) {
  for (const DirectoryEntry& entry : list_directory(".", parent).value_or({})) {
    if (entry.type != DT_DIR || !entry.name.starts_with(kSharedPrefix)) continue;
    const auto builder = number_after<pid_t>(entry.name, kDraftPrefix);
    if (!builder || kill(*builder, 0) != 0) remove_cgroup(parent, entry.name);
  }
}

// Every launch makes sure of the program, so it does not matter who made the cgroup or when they died.
Result<Fd> ready_v2(int parent, const std::string& name, const Plan& plan) {
  Fd cgroup = TRY(make_cgroup(parent, name));
  TRY(attach_device_program(cgroup.get(), plan));
  return cgroup;
}

// v1 does not show its denials, so a cgroup gets its name only once all of them are written.
Result<Fd> ready_v1(int parent, const std::string& name, const Plan& plan) {
  Result<Fd> existing = open_roots_cgroup(parent, name);
  if (existing || existing.error().code != ENOENT) return existing;
  const std::string draft = text("{}{}", kDraftPrefix, getpid());
  if (!remove_cgroup(parent, draft)) return fail_errno("cannot make way for the cgroup {}", draft);
  const auto build = [&]() -> Result<void> {
    TRY(write_device_rules(TRY(make_cgroup(parent, draft)).get(), plan));
    if (renameat(parent, draft.c_str(), parent, name.c_str()) != 0 && errno != EEXIST && errno != ENOTEMPTY)
      return fail_errno("cannot name the cgroup {}", name);
    return {};
  };
  Result<void> built = build();
  remove_cgroup(parent, draft);
  TRY(std::move(built));
  return open_roots_cgroup(parent, name);
}

Result<Cgroup> enter_shared_child(const Cgroup& above, const Placement& placement, const Plan& plan) {
  const Fd parent = TRY(open_cgroup(above));
  const bool is_v2 = above.version == CgroupVersion::v2;
  // A child is reused only while its parent's own rules are those that it was made under.
  const std::string inherited = TRY(is_v2 ? device_programs_in_force(parent.get())
                                          : read_file("devices.list", kDefaultFileLimit, parent.get()));
  const std::string name =
      text("{}{}{}{}-{:016x}", kSharedPrefix, placement.label, placement.label.empty() ? "" : "-",
           placement.uid, stable_hash(plan.fingerprint() + inherited));
  const bool is_new = !exists(name, parent.get());
  const auto enter = [&]() -> Result<void> {
    const Fd child = TRY((is_v2 ? ready_v2 : ready_v1)(parent.get(), name, plan));
    if (placement.leader != 0)
      TRY(write_existing("cgroup.procs", std::to_string(placement.leader), child.get()));
    return write_existing(!is_v2 && placement.calling_thread_only ? "tasks" : "cgroup.procs",
                          std::to_string(placement.pid), child.get());
  };
  Result<void> entered = enter();
  for (int attempt = 1; attempt < kAttempts && !entered; ++attempt) {
    if (!contains(std::initializer_list<int>{ENOENT, ENODEV, EBADF}, entered.error().code)) break;
    entered = enter();
  }
  if (is_new) remove_empty_fences(parent.get());
  TRY(std::move(entered));
  return above.child(name);
}

// Without a plan, the child is left open.
Result<Cgroup> enter_own_child(const Cgroup& above, const Placement& placement, const Plan* plan) {
  const Cgroup child = TRY(make_cgroup(above, placement.own_name));
  const auto enter = [&]() -> Result<Cgroup> {
    if (plan != nullptr) TRY(fence_in_place(child, *plan));
    TRY(move_into(child, placement.pid));
    return child;
  };
  Result<Cgroup> entered = enter();
  if (!entered) remove_cgroup(child);
  return entered;
}

Result<void> require_room_below(const CgroupPaths& parent, const Cgroup& above) {
  if (const std::string& manager = parent.manager_of(above.version); !manager.empty())
    return fail("the process is in {}'s cgroup tree, where a child cgroup would leak", manager);
  const auto parts = split(above.path, '/');
  const auto is_ours = [](std::string_view part) { return part.starts_with(kOwnCgroupPrefix); };
  if (std::count_if(parts.begin(), parts.end(), is_ours) < kDeepestNesting) return {};
  return fail("fences are already nested {} deep", kDeepestNesting);
}

Result<Cgroup> below_best(const CgroupPaths& parent,
                          const std::function<Result<Cgroup>(const Cgroup&)>& attempt) {
  Error error = fail("no cgroup fence can be set");
  for (const CgroupVersion version : {CgroupVersion::v2, CgroupVersion::v1}) {
    if (!parent.in(version)) continue;
    const Cgroup above{version, *parent.in(version)};
    Result<void> room = require_room_below(parent, above);
    Result<Cgroup> child = room ? attempt(above) : room.take_error();
    if (child) return child;
    error.hints.push_back(text("{}: {}", name_of(fence_on(above)), child.error().message));
    if (error.code == 0 || error.code == ENODEV) error.code = child.error().code;
  }
  if (error.hints.empty()) error.hints.emplace_back("cgroup: this kernel has no cgroups");
  return error;
}

}  // namespace

Result<Cgroup> set_cgroup_fence(const Placement& placement, const Plan& plan) {
  if (placement.existing) {
    if (!placement.is_fenced) TRY(fence_in_place(*placement.existing, plan));
    if (placement.is_outside) TRY(move_into(*placement.existing, placement.pid));
    return *placement.existing;
  }
  return below_best(placement.parent, [&](const Cgroup& above) {
    return placement.own_name.empty() ? enter_shared_child(above, placement, plan)
                                      : enter_own_child(above, placement, &plan);
  });
}

Result<FenceKind> foresee_cgroup_fence(const Placement& placement) {
  if (placement.existing) return fence_on(*placement.existing);
  return fence_on(TRY(below_best(placement.parent, [](const Cgroup& above) -> Result<Cgroup> {
    const Fd parent = TRY(open_cgroup(above));
    if (geteuid() != 0) return above;  // the service has mounts of its own
    if (faccessat(parent.get(), ".", W_OK, 0) != 0) return fail_errno("cannot make a cgroup");
    if (above.version == CgroupVersion::v2) TRY(device_programs_in_force(parent.get()));
    return above;
  })));
}

Result<Cgroup> enter_own_cgroup(const Placement& placement) {
  return below_best(placement.parent,
                    [&](const Cgroup& above) { return enter_own_child(above, placement, nullptr); });
}

Result<void> fence_in_place(const Cgroup& cgroup, const Plan& plan) {
  if (cgroup.path == "/") return fail("the root cgroup cannot be fenced: it holds the whole machine");
  const auto narrow = cgroup.version == CgroupVersion::v2 ? attach_device_program : write_device_rules;
  Result<void> fenced = narrow(TRY(open_cgroup(cgroup)).get(), plan);
  return fenced ? Result<void>()
                : fenced.take_error().context(text("cannot fence the cgroup {}", cgroup.path));
}

}  // namespace gpufence
