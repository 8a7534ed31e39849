#include "monitor/use.h"

#include "base/text.h"
#include "launch/leases/mark.h"
#include "schedulers/jobs.h"

namespace gpufence::monitor {
namespace {

uid_t owner_of(uid_t uid, const std::vector<Pass>& passes) {
  for (const Pass& pass : passes) {
    if (pass.kind == Pass::Kind::subordinates && pass.first <= uid && uid <= pass.last) return pass.uid;
  }
  return uid;
}

bool descends_from(pid_t pid, pid_t ancestor) {
  constexpr int kMostAncestors = 256;
  for (int step = 0; step < kMostAncestors && pid > 1 && pid != ancestor; ++step)
    pid = proc_stat(pid).value_or(ProcStat{}).parent;
  return pid == ancestor;
}

// A container daemon starts its processes itself, often as root, so they bear no sign of whose they are.
bool may_be_its_container(const CgroupPaths& cgroups, const Hold& hold) {
  const auto in_container = [](const std::string& path) {
    return has_text(path, "docker") || has_text(path, "libpod");
  };
  if (!hold.containers.path.empty() || std::none_of(cgroups.all.begin(), cgroups.all.end(), in_container))
    return false;
  const std::string program = process_name(hold.leader.pid);
  return program == "docker" || program == "podman";
}

}  // namespace

GpuProcess identify(const Node& node, const GpuUser& user, const std::vector<Hold>& holds,
                    const std::vector<Pass>& passes) {
  GpuProcess found{
      .gpu = user.gpu, .id = identify_process(user.pid), .computes = user.computes, .memory = user.memory};
  const Result<Process> process = glance_at_process(user.pid);
  if (!process) return found;
  found.uid = owner_of(process->uid, passes);
  found.job = enclosing_job(*process);
  const std::optional<Mark> mark = mark_of(user.pid);
  for (const Hold& hold : holds) {
    // Anyone can copy a mark, and would have their memory counted against the lease.
    const bool has_mark = mark && mark->outermost == hold.mark &&
                          (found.uid == hold.uid || process->uid == 0 || !hold.is_established());
    if (has_mark || hold.cgroup.encloses(process->cgroups) || hold.containers.encloses(process->cgroups) ||
        (hold.is_schedulers() && hold.leader.pid != 0 && descends_from(user.pid, hold.leader.pid)) ||
        (covers(node, hold, user.gpu) && may_be_its_container(process->cgroups, hold)))
      found.part_of.push_back(hold.record_name());
  }
  return found;
}

bool is_run(const Hold& hold) {
  return !hold.gpus.empty() && hold.kind != kReservation && hold.kind != kDrain;
}

bool covers(const Node& node, const Hold& hold, const GpuRef& gpu) {
  return contains(hold.gpus, node.address_of(gpu)) || contains(hold.gpus, node.address_of({gpu.gpu}));
}

bool is_part_of(const GpuProcess& process, const Hold& hold) {
  // Anyone can export another job's variables.
  return contains(process.part_of, hold.record_name()) ||
         (process.job && process.uid == hold.uid && process.job->scheduler == hold.kind &&
          process.job->id == hold.job && !hold.job.empty());
}

bool trespasses(const Node& node, const GpuProcess& process, const std::vector<Hold>& holds) {
  const bool belongs_somewhere = !process.part_of.empty() || (process.job && !process.job->id.empty());
  return std::none_of(holds.begin(), holds.end(), [&](const Hold& hold) {
    if (!covers(node, hold, process.gpu)) return false;
    if ((!process.uid && is_run(hold)) || hold.uid == kUnknownUser) return true;  // there is no telling
    return is_part_of(process, hold) || (!belongs_somewhere && process.uid == hold.uid);
  });
}

}  // namespace gpufence::monitor
