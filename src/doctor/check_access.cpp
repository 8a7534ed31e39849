// GPUs and shared nodes that exist but cannot be opened, each with the mechanism that closes it.
#include "base/quote.h"
#include "base/text.h"
#include "doctor/checks.h"
#include "doctor/collect.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;

bool is_shut(Verdict verdict) {
  return verdict != Verdict::open && verdict != Verdict::unknown;
}

void explain_mode(const Case& seen, const std::string& path, Diagnosis& found) {
  found.evidence = path + " gives EACCES";
  found.cause = "its owner and mode keep this user out";
  found.remedies = {{Actor::administrator, "open it to all", "chmod a+rw " + shell_word(path)}};
  const auto entry = seen.permissions.find(path);
  if (entry == seen.permissions.end()) return;
  const auto& [mode, owner, group, lists_user] = entry->second;
  found.evidence += text("; it belongs to {}:{}, with mode {:04o}", owner, group, mode);
  const mode_t needed = path.starts_with("/dev/nvidia-caps") ? S_IRGRP : S_IWGRP;
  if ((mode & needed) == 0 || group == "root" || group == "nogroup" || group == "nobody") return;
  found.cause = text("only the group {} may open it, and this process is not in that group", group);
  found.remedies.clear();
  if (seen.container == "other") {
    found.remedies.push_back({Actor::user,
                              "start the container with that group; under rootless Podman, with keep-groups",
                              "--group-add " + shell_word(group)});
  }
  if (lists_user) {
    found.cause += ", because it started before its user joined";
    found.remedies.push_back(
        {Actor::user, "log in again, or", text("sg {} -c 'COMMAND'", shell_word(group))});
  } else {
    found.remedies.push_back({Actor::administrator,
                              "add the user to that group; it counts from their next login",
                              text("usermod -aG {} {}", shell_word(group), shell_word(seen.user))});
  }
}

void explain_cgroup(const Case& seen, const std::string& path, Diagnosis& found) {
  const CgroupPaths& cgroups = seen.process.cgroups;
  found.evidence =
      text("{} gives EPERM in the cgroup {}", path, cgroups.v1.value_or(cgroups.v2.value_or("unknown")));
  found.cause = "a device cgroup denies it, and nothing inside a cgroup can widen it";
  if (seen.container == "other") {
    found.cause =
        "the container's device cgroup denies it; 'systemctl daemon-reload' takes back what a hook allowed";
    found.remedies = {{Actor::user, "start the container again, with devices that its runtime knows of",
                       "gpufence container RUNTIME ARGS..."}};
  } else if (!seen.job && !seen.unit.empty()) {
    found.cause = text("a device cgroup denies it, as DevicePolicy= or DeviceAllow= of {} would", seen.unit);
    found.remedies = {
        {Actor::administrator, "allow the unit every device, or list each node in DeviceAllow=",
         text("systemctl set-property {} DevicePolicy=auto DeviceAllow=", shell_word(seen.unit))}};
  } else {
    found.remedies = {{Actor::administrator,
                       text("allow {} in that device cgroup; this checks the scheduler's settings", path),
                       "gpufence lint"}};
    if (!seen.job)
      found.remedies.insert(found.remedies.begin(),
                            {Actor::user, "on a cluster, run it in a job that has a GPU"});
  }
}

void explain_absence(const Case& seen, const std::string& path, Diagnosis& found) {
  found.evidence = path + " is absent";
  found.cause = "a container or a unit has a /dev of its own that leaves it out, or it was never made";
  const char* make = path == kNvidiaUvm                ? "nvidia-modprobe -u -c 0"
                     : path == kNvidiaControl          ? "nvidia-modprobe -c 255"
                     : path.starts_with("/dev/nvidia") ? "nvidia-smi -L"
                                                       : "udevadm trigger --action=add";
  if (!seen.container.empty()) {
    found.cause = "the container's /dev leaves it out, or it was never made";
    found.remedies = {
        {Actor::user, "start the container with its GPUs' devices", "gpufence container RUNTIME ARGS..."}};
  } else if (!seen.job && !seen.unit.empty()) {
    found.cause = text("PrivateDevices=yes gives {} a /dev without it, or it was never made", seen.unit);
    found.remedies = {{Actor::administrator, "set PrivateDevices=no in the unit, and restart it",
                       "systemctl edit " + shell_word(seen.unit)}};
  } else if (seen.can_make_nodes && path.starts_with("/dev/nvidia") &&
             !path.starts_with("/dev/nvidia-caps")) {
    found.severity = Severity::note;
    found.message = text("{} has not been made yet", path);
    found.cause = "the first CUDA program makes it, unless that program runs in a container";
    found.remedies = {{Actor::user, "make it now", make}};
    return;
  } else if (!seen.is_whole_node) {
    found.remedies = {{Actor::user, "start it outside any sandbox, or unit with PrivateDevices=yes"}};
  }
  found.remedies.push_back(
      {Actor::administrator, "if it is absent on the node itself, have the driver make its nodes", make});
}

Diagnosis explain(const Case& seen, Severity severity, std::string message, const std::string& path) {
  Diagnosis found{severity, std::move(message)};
  const Verdict verdict = seen.verdict(path);
  if (verdict == Verdict::denied_by_cgroup) explain_cgroup(seen, path, found);
  if (verdict == Verdict::denied_by_mode) explain_mode(seen, path, found);
  if (verdict == Verdict::absent) explain_absence(seen, path, found);
  if (verdict == Verdict::denied_by_landlock) {
    found.evidence = path + " gives EACCES";
    found.cause = "the landlock fence of an enclosing 'gpufence run' denies it, and a fence only narrows";
    found.remedies = {{Actor::user, "start the command outside that run", "gpufence run -- COMMAND"}};
  }
  return found;
}

// The first node that computing on it needs, and that the process cannot open. Empty where there is none.
std::string shut_node_of(const Case& seen, const GpuRef& ref) {
  std::vector<DeviceNode> needed = seen.node.nodes_of(ref);
  if (!ref.mig && !needed.empty()) needed.resize(1);
  if (seen.node[ref.gpu].runtime == Runtime::rocm) needed.push_back({kAmdControl});
  for (const DeviceNode& device : needed) {
    if (is_shut(seen.verdict(device.path))) return device.path;
  }
  return "";
}

// The node's GPUs, as a process with no grant finds them. Those that the guard closes are left out.
struct Closure {
  Refs closed;
  size_t open = 0;
  std::string path;  // the most telling of the closed nodes
};

Closure closure_of(const Case& seen) {
  const auto computes = [](const Gpu& gpu) { return gpu.runtime != Runtime::none; };
  const bool any_computes = std::any_of(seen.node.gpus.begin(), seen.node.gpus.end(), computes);
  Closure closure;
  for (const GpuRef& ref : seen.node.smallest_parts(seen.node.whole_gpus())) {
    const Gpu& gpu = seen.node[ref.gpu];
    if (gpu.excluded || computes(gpu) != any_computes || seen.guarded_gpu(ref) != nullptr) continue;
    const std::string path = shut_node_of(seen, ref);
    if (path.empty()) {
      ++closure.open;
      continue;
    }
    closure.closed.push_back(ref);
    if (closure.path.empty() ||
        (seen.verdict(closure.path) == Verdict::absent && seen.verdict(path) != Verdict::absent))
      closure.path = path;
  }
  return closure;
}

std::string holders_of(const Case& seen, const GuardedGpu& guarded) {
  const std::string gpu = seen.title(guarded.gpu);
  return guarded.holders.empty() ? text(R"({} is free, but guard = "all")", gpu)
                                 : text("{} is held by {}", gpu, join(guarded.holders, " and "));
}

// The views that it would have if the guard closed nothing.
std::vector<RuntimeView> views_without_guard(const Case& seen) {
  Facts open{.process = seen.process, .knows_variables = seen.knows_variables, .node = seen.node};
  for (const GuardedGpu& guarded : seen.guarded) {
    Gpu& gpu = open.node.gpus[value_of(guarded.gpu.gpu)];
    gpu.reachable = true;
    for (MigInstance& instance : gpu.mig) instance.reachable = true;
  }
  return runtime_views(open);
}

// Makes the finding a warning or an error where a mask no longer names what it would without the guard.
void judge_masks(const Case& seen, Diagnosis& found) {
  for (const RuntimeView& meant : views_without_guard(seen)) {
    for (const RuntimeView& view : seen.views) {
      if (view.runtime != meant.runtime || view.masks.empty() || !view.is_known() || !meant.is_known())
        continue;
      if (view.gpus == meant.gpus || meant.gpus.empty()) continue;
      const Mask& mask = view.masks.back();
      found.severity = view.gpus.empty() ? Severity::error : Severity::warning;
      found.message = text("the guard has changed what {} names", mask.name);
      found.evidence += text("; so {}={} names {}, where it would name {}", mask.name, shell_word(mask.value),
                             seen.names(view.gpus), seen.names(meant.gpus));
      std::vector<std::string> ids = seen.node.ids_of(meant.gpus);
      for (std::string& id : ids) id = short_id(id);
      found.remedies = {{Actor::user, "ask for the GPUs that were meant, and wait for them if they are held",
                         text("gpufence run --gpu-ids {} -- COMMAND", shell_word(join(ids, ",")))},
                        {Actor::user, "use those that are open", "unset " + mask.name}};
    }
  }
}

}  // namespace

Outcome granted_gpu_blocked(const Case& seen) {
  if (!seen.lost_gpu.empty()) {
    return Diagnosis{
        Severity::error,
        text("a GPU of {} is not on this node", seen.subject()),
        seen.lost_gpu,
        "it has failed or been cut up anew since it was assigned, or a container hides it",
        {{Actor::administrator, "compare the scheduler's GPUs with these", "gpufence list --all"}}};
  }
  if (!seen.has_own_grant()) {
    const Closure closure = closure_of(seen);
    if (closure.closed.empty() || closure.open > 0) return {};
    return explain(seen, Severity::error, text("{} cannot use any GPU", seen.subject()), closure.path);
  }
  for (const GpuRef& ref : seen.gpus_in_use()) {
    const std::string path = shut_node_of(seen, ref);
    if (path.empty()) continue;
    Diagnosis found =
        explain(seen, Severity::error,
                text("{} was given {}, but cannot open it", seen.subject(), seen.names({ref})), path);
    if (seen.verdict(path) != Verdict::denied_by_cgroup) return found;
    if (const GuardedGpu* guarded = seen.guarded_gpu(ref)) {
      found.evidence = text("{} gives EPERM, and {}", path, holders_of(seen, *guarded));
      found.cause = "the guard closes it, because the ledger does not have this user as its holder";
      found.remedies = {{Actor::user, "outside a job, ask the service for it", "gpufence run -- COMMAND"},
                        {Actor::administrator, "see that the scheduler's adapter records its jobs",
                         "gpufence doctor --node"}};
    } else if (seen.grant && !seen.grant->advice_if_blocked.empty()) {
      found.remedies = {{Actor::user, seen.grant->advice_if_blocked}};
    }
    return found;
  }
  return {};
}

Outcome gpu_closed(const Case& seen) {
  if (seen.grant) return {};
  const Closure closure = closure_of(seen);
  if (closure.closed.empty() || closure.open == 0) return {};
  const bool by_mode = seen.verdict(closure.path) == Verdict::denied_by_mode;
  // A job or a container is as a rule meant to have only some.
  if (!by_mode && (seen.job || !seen.container.empty())) return {};
  return explain(seen, by_mode || seen.is_whole_node ? Severity::warning : Severity::note,
                 text("{} cannot use {}", seen.subject(), seen.names(closure.closed)), closure.path);
}

Outcome uvm_unavailable(const Case& seen) {
  const Refs gpus = seen.grant ? seen.grant->gpus : seen.node.whole_gpus();
  const auto has_node = [&](const GpuRef& ref) {
    const Gpu& gpu = seen.node[ref.gpu];
    return gpu.runtime == Runtime::cuda && !gpu.nodes.empty() &&
           seen.verdict(gpu.nodes.front().path) != Verdict::absent;
  };
  if (std::none_of(gpus.begin(), gpus.end(), has_node)) return {};
  for (const std::string path : {kNvidiaControl, kNvidiaUvm}) {
    if (is_shut(seen.verdict(path)))
      return explain(seen, Severity::error, text("CUDA cannot start without {}", path), path);
  }
  return {};
}

Outcome gpu_guarded(const Case& seen) {
  if (seen.guarded.empty() || seen.has_own_grant()) return {};
  const bool has_any = closure_of(seen).open > 0;
  if (seen.job && has_any) return {};  // its own fence closes the others too
  std::vector<std::string> evidence;
  evidence.reserve(seen.guarded.size());
  for (const GuardedGpu& guarded : seen.guarded) evidence.push_back(holders_of(seen, guarded));
  Diagnosis found{Severity::note,
                  text("the guard closes {} to this process", counted(seen.guarded.size(), "GPU")),
                  join(evidence, "; "),
                  "only its holder can open a guarded GPU; programs count the rest again from 0, so an index "
                  "names another GPU than in 'gpufence list'",
                  {{Actor::user, "ask for a GPU, which then stays yours; on a cluster, start a job",
                    "gpufence run -- COMMAND"}}};
  if (has_any) {
    judge_masks(seen, found);
  } else {
    found.severity = Severity::error;
    found.message = "the guard leaves this process no GPU";
  }
  return found;
}

}  // namespace gpufence::doctor
