#include "doctor/collect.h"

#include <grp.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "base/users.h"
#include "doctor/advisers.h"
#include "doctor/libraries.h"
#include "doctor/mps.h"
#include "node/health.h"
#include "node/landlock_notice.h"
#include "node/masks.h"
#include "plan/hand_down.h"

namespace gpufence::doctor {
namespace {

// In cgroup v1's list of what is allowed, which reads "a *:* rwm" where single devices are denied instead.
bool allows_loop_devices(std::string_view devices_list) {
  const auto rules = lines(devices_list);
  return std::any_of(rules.begin(), rules.end(), [](std::string_view rule) {
    return (rule.starts_with("a ") || rule.starts_with("b *:") || rule.starts_with("b 7:")) &&
           has_text(rule, " r");
  });
}

// A setuid runtime opens them as root. For a user the file's mode refuses before the cgroup is asked, unless
// the question is only whether the node exists.
std::string loop_denial(const Target& target, bool in_its_cgroups) {
  const Root& root = target.root();
  if (!root.has("/dev/loop0") && !root.has("/dev/loop-control")) return "";  // a container, as a rule
  for (const char* path : {"/dev/loop0", "/dev/loop-control"}) {
    if (in_its_cgroups &&
        (verdict_on(path) == Verdict::denied_by_cgroup || (access(path, F_OK) != 0 && errno == EPERM)))
      return text("{} gives EPERM", path);
  }
  const std::optional<std::string>& path = target.process().cgroups.v1;
  const Result<Fd> cgroup = path ? open_cgroup({CgroupVersion::v1, *path}) : Error{};
  const Result<std::string> list =
      cgroup ? read_file("devices.list", kDefaultFileLimit, cgroup->get()) : Error{};
  return !list || allows_loop_devices(*list) ? ""
                                             : text("devices.list of the cgroup {} has no 'b 7:* rw'", *path);
}

// A runtime may have covered the path with /dev/null, which opens but is no GPU.
Verdict verdict_inside(const Root& root, const std::string& path, const std::optional<DeviceNumber>& number) {
  const auto status = root.status(path);
  if (!status || !S_ISCHR(status->st_mode)) return Verdict::absent;
  if (number && status->st_rdev != makedev(number->major_number, number->minor_number))
    return Verdict::absent;
  return verdict_on(root.prefix() + root.resolve(path).value_or(path));
}

Permissions permissions_of(const struct stat& status, const std::string& user) {
  Permissions found{status.st_mode & ACCESSPERMS, user_name(status.st_uid), std::to_string(status.st_gid)};
  const group* entry = getgrgid(status.st_gid);
  if (entry == nullptr) return found;
  found.group = entry->gr_name;
  for (char* const* name = entry->gr_mem; *name != nullptr; ++name) found.lists_user |= user == *name;
  return found;
}

// Computing opens a node for both reading and writing, so one of the two is not enough.
Verdict verdict_for_computing(const Root& root, const std::string& path,
                              const std::optional<DeviceNumber>& number) {
  const Verdict verdict = verdict_inside(root, path, number);
  const std::string file = root.prefix() + root.resolve(path).value_or(path);
  if (verdict != Verdict::open || access(file.c_str(), R_OK | W_OK) == 0) return verdict;
  return errno == EPERM ? Verdict::denied_by_cgroup : Verdict::denied_by_mode;
}

void collect_verdicts(const Root& root, bool is_in_its_fence, Facts& facts) {
  const auto ask = [&](const std::string& path, const std::optional<DeviceNumber>& number, bool computes) {
    const Verdict verdict = (computes ? verdict_for_computing : verdict_inside)(root, path, number);
    if (const auto status = verdict == Verdict::denied_by_mode ? root.status(path) : std::nullopt)
      facts.permissions[path] = permissions_of(*status, facts.user);
    const bool is_its_own =
        is_in_its_fence || verdict == Verdict::absent || verdict == Verdict::denied_by_mode;
    return facts.verdicts[path] = is_its_own ? verdict : Verdict::unknown;
  };
  for (const char* path : {kNvidiaControl, kNvidiaUvm, kAmdControl}) ask(path, std::nullopt, true);
  for (const GpuRef& ref : facts.node.whole_gpus()) {
    for (const DeviceNode& device : facts.node.nodes_of(ref)) {
      const bool computes = device.path == facts.node[ref.gpu].nodes.front().path;
      if (ask(device.path, device.number, computes) == Verdict::unknown) facts.knows_reach = false;
    }
  }
  mark_reachable(facts.node, root.prefix());
  if (facts.knows_reach) return;
  // The most that it can reach. What the caller's own cgroup says is beside the point.
  const auto may_open = [&](const DeviceNode& device) {
    return facts.verdict(device.path) == Verdict::unknown;
  };
  for (Gpu& gpu : facts.node.gpus) {
    gpu.reachable = !gpu.nodes.empty() && may_open(gpu.nodes.front());
    for (MigInstance& instance : gpu.mig)
      instance.reachable = gpu.reachable && may_open(instance.nodes.back());
  }
}

std::string container_of(const Root& root) {
  if (root.has("/.singularity.d")) return "apptainer";
  const auto is_file = [&](const char* path) {
    const auto status = root.status(path);
    return status && S_ISREG(status->st_mode);
  };
  return is_file("/.dockerenv") || is_file("/run/.containerenv") ? "other" : "";
}

// Only above a cgroup that is known to carry the fence: nothing tells a user where another program sits.
std::string writable_cgroup_above_fence(const CgroupPaths& cgroups) {
  for (const CgroupVersion version : {CgroupVersion::v2, CgroupVersion::v1}) {
    const std::string path = cgroups.in(version).value_or("");
    for (std::string_view below = path; below.size() > 1; below = parent_path(below)) {
      const std::string above(parent_path(below));
      const bool leaves_fence = has_text(path.substr(above.size()), "gpufence-") ||
                                (is_in_a_schedulers_tree(path) && !is_in_a_schedulers_tree(above));
      const Result<Fd> cgroup = leaves_fence ? open_cgroup({version, above}) : Error{};
      if (cgroup && faccessat(cgroup->get(), "cgroup.procs", W_OK, 0) == 0) return above;
    }
  }
  return "";
}

void collect_ways_out(const Root& root, Facts& facts) {
  if (facts.process.uid == 0) return;  // no fence claims to hold root
  facts.writable_cgroup = writable_cgroup_above_fence(facts.process.cgroups);
  const std::string socket = text("/run/user/{}/systemd/private", facts.process.uid);
  if (const auto status = root.status(socket); status && S_ISSOCK(status->st_mode))
    facts.user_manager = socket;
}

void collect_variables(const Target& target, Facts& facts) {
  if (target.shows_variables()) return;
  facts.knows_variables = target.parent_variables().has_value();
  facts.process.environment = target.parent_variables().value_or(Environment());
  facts.unchecked.push_back(text("its own variables: it has written its title over them{}",
                                 facts.knows_variables ? ", so its parent's were used" : ""));
}

void forget_inherited_fence(Facts& facts) {
  Environment& variables = facts.process.environment;
  if (!stated_fence(variables, enclosing_job(facts.process)).empty()) return;
  std::vector<std::string> entries = variables.entries();
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with("GPUFENCE_FENCE="); });
  variables = Environment(std::move(entries));
}

// The helper's setuid bit does nothing in a container, or in a namespace or landlock fence.
bool can_make_nodes(const Root& root, const Facts& facts) {
  const auto helper = root.status("/usr/bin/nvidia-modprobe");
  return helper && helper->st_uid == 0 && (helper->st_mode & S_ISUID) != 0 && facts.container.empty() &&
         facts.variable("GPUFENCE_FENCE") != "namespace" && facts.variable("GPUFENCE_FENCE") != "landlock";
}

// A login's and a user's own manager are services too, but no unit's settings close their devices.
std::string unit_of(const CgroupPaths& cgroups) {
  for (const std::string& path : cgroups.all) {
    const std::string_view name = base_name(path);
    if (name.ends_with(".service") && !name.starts_with("user@") && !name.starts_with("ssh"))
      return std::string(name);
  }
  return "";
}

bool is_rays(pid_t pid) {
  const std::vector<std::string> command = command_of(pid);
  const std::string name = process_name(pid);
  const std::string_view program = command.empty() ? std::string_view() : base_name(command.front());
  return name == "raylet" || program == "raylet" || program.starts_with("ray::") ||
         (name == "ray" && contains(command, "start"));
}

// Where processes are hidden, the manager may be among them, and only CUDA can tell.
size_t count_unmanaged_switches() {
  const size_t switches = names_in("/proc/driver/nvidia-nvswitch/devices").value_or({}).size();
  if (switches == 0 || !container_of(Root("", "/")).empty() || !process_state(1)) return 0;
  return any_process_is_named({"nv-fabricmanage"}) ? 0 : switches;
}

void collect_hardware(Facts& facts) {
  facts.kernel_driver = driver_version_in(read_file("/proc/driver/nvidia/version").value_or(""));
  facts.driverless = list_gpu_cards();
  std::erase_if(facts.driverless,
                [](const GpuCard& card) { return !card.driver.empty() && card.driver != "nouveau"; });
  facts.unmanaged_switches = count_unmanaged_switches();
}

// The caller's own cgroup and groups say nothing of other users', so only the node's files count.
void collect_node_verdicts(const Root& root, Facts& facts) {
  const bool has_own_dev =
      !facts.container.empty() || Environment::current().get("GPUFENCE_FENCE") == "namespace";
  const auto judge = [&](const std::string& path) {
    const auto status = root.status(path);
    Verdict verdict = has_own_dev ? Verdict::unknown : Verdict::absent;
    if (status) verdict = Verdict::open;
    // A desktop gives its user the graphics nodes by an access list, which shows as the group's rights.
    if (status && status->st_uid == 0 && (status->st_mode & (S_IWGRP | S_IWOTH)) == 0) {
      verdict = Verdict::denied_by_mode;
      facts.permissions[path] = permissions_of(*status, "");
    }
    facts.verdicts[path] = verdict;
  };
  for (const char* path : {kNvidiaControl, kNvidiaUvm, kAmdControl}) judge(path);
  for (Gpu& gpu : facts.node.gpus) {
    if (!gpu.nodes.empty()) judge(gpu.nodes.front().path);
    gpu.reachable = !gpu.excluded;
    for (MigInstance& instance : gpu.mig) instance.reachable = gpu.reachable;
  }
}

}  // namespace

Facts collect_node_facts(const Node& node, bool with_libraries) {
  const Root root("", "/");
  Facts facts{.container = container_of(root), .is_whole_node = true, .node = node};
  collect_hardware(facts);
  facts.can_make_nodes = can_make_nodes(root, facts);
  collect_node_verdicts(root, facts);
  facts.process.uid = static_cast<uid_t>(-1);  // so that any MPS daemon is another user's
  collect_mps(root, facts);
  if (with_libraries) facts.libraries = find_libraries(root, {}, facts.kernel_driver);
  return facts;
}

Result<Facts> collect_facts(const Target& target, bool with_libraries) {
  const Root& root = target.root();
  const pid_t pid = target.process().pid;
  Facts facts{.process = target.process(),
              .unit = unit_of(target.process().cgroups),
              .user = user_name(target.process().uid),
              .is_rays = is_rays(pid),
              .mode = load_config().value_or({}).mode};
  // Before its cgroup is joined, in which AMD's driver would not describe the GPUs that it denies.
  facts.node = TRY(read_inventory());
  const std::vector<GpuFault> lost = find_lost_gpus(facts.node, facts.node.whole_gpus());
  collect_hardware(facts);

  const Result<void> joined = target.join_cgroups();
  facts.loop_denial = loop_denial(target, static_cast<bool>(joined));
  TRY(target.become_owner());

  collect_variables(target, facts);
  facts.container = container_of(root);
  forget_inherited_fence(facts);
  collect_mps(root, facts);
  facts.can_make_nodes = can_make_nodes(root, facts);
  const bool has_own_landlock =
      facts.variable("GPUFENCE_FENCE") == "landlock" && may_have_own_landlock_fence(pid);
  collect_verdicts(root, joined && !has_own_landlock, facts);
  if (!facts.knows_reach) {
    facts.unchecked.push_back("which GPUs it can open: " +
                              (has_own_landlock ? "it is in a landlock fence, so run doctor inside that"
                               : joined         ? "the kernel gave no clear answer"
                               : getuid() == 0
                                   ? joined.error().message
                                   : "it is in another cgroup, so run doctor inside its job, or as root"));
  }
  collect_ways_out(root, facts);
  if (with_libraries && facts.knows_variables)
    facts.libraries = find_libraries(root, facts.process.environment, facts.kernel_driver);
  TRY(target.distrust_container_root());
  collect_grant(facts);
  collect_guard(facts);
  mark_faults(facts.node, lost);
  return facts;
}

}  // namespace gpufence::doctor
