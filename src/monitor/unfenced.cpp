#include "monitor/unfenced.h"

#include <ctime>

#include "base/files.h"
#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/bpf.h"
#include "fence/cgroup_tree.h"
#include "fence/service_client.h"
#include "monitor/guard_program.h"
#include "schedulers/in_place.h"
#include "schedulers/witness.h"

namespace gpufence::monitor {
namespace {

struct JobProcess {
  ProcessId id;
  uid_t uid;
  pid_t launcher;
};

struct Family {
  bool has_daemon = false;
  std::vector<pid_t> roots;  // the daemon and the launchers
  std::vector<JobProcess> jobs;
};

// Any user can give a process any name, so only root's count.
Family family_of(const Scheduler& scheduler, const Witness& witness) {
  Family family{.has_daemon = witness.daemon.empty() && scheduler.runs_here({})};
  std::vector<pid_t> launchers;
  std::vector<std::pair<ProcessId, pid_t>> others;
  for (const pid_t pid : list_processes().value_or({})) {
    const std::optional<ProcStat> stat = proc_stat(pid);
    if (!stat || stat->state == 'Z') continue;
    if ((stat->name != witness.daemon && stat->name != scheduler.launcher) || !is_owned_by(pid, 0)) {
      others.emplace_back(ProcessId{pid, stat->start_tick}, stat->parent);
      continue;
    }
    family.roots.push_back(pid);
    family.has_daemon = family.has_daemon || stat->name == witness.daemon;
    if (stat->name == scheduler.launcher) launchers.push_back(pid);
  }
  for (const auto& [id, parent] : others) {
    const std::optional<ProcStatus> status = contains(launchers, parent) ? proc_status(id.pid) : std::nullopt;
    if (status && status->uid != 0) family.jobs.push_back({id, status->uid, parent});
  }
  return family;
}

bool is_started(const Witness& witness) {
  return !witness.unit.empty() && read_link(text("{}{}", kStartedUnit, witness.unit));
}

bool kernel_tells_cgroups() {
  DeviceProgram program;
  program.emit(BPF_ALU | BPF_MOV, 1, 0, 0, 1);
  program.emit(BPF_JMP | BPF_CALL, 0, 0, 0, kAncestorCgroupId);
  program.answer(true);
  return static_cast<bool>(program.load("gpufence_probe"));
}

// False where no such pass can be given. One for the root cgroup would let everybody in.
bool pass_cgroup(std::string_view path, Observed& observed) {
  static const bool kTellsCgroups = kernel_tells_cgroups();
  if (!kTellsCgroups || path.size() <= 1) return false;
  const Result<uint64_t> id = cgroup_id({CgroupVersion::v2, std::string(path)});
  if (id) observed.passes.push_back({Pass::Kind::cgroup, "", *id, *id});
  return static_cast<bool>(id);
}

// The check may run a program, or read a shared file system that hangs. The last answer then stands.
bool has_adapter(const Tools& tools, Json& memo) {
  constexpr int kTimeLimitMs = 2000;
  const auto check = [&]() -> Result<std::string> {
    if (require_in_place(tools.setup)) return std::string("yes");
    TRY(greet_service());  // an adapter that needs it refuses its jobs meanwhile
    return std::string("no");
  };
  if (const Result<std::string> answer = ask_child(check, kTimeLimitMs))
    memo["has_adapter"] = *answer == "yes";
  return is_true_at(memo, "has_adapter");
}

// Nothing tells us when a job starts, so the pass has to be there before. Returns why there can be none.
std::string pass_future_jobs(const Witness& witness, const Family& family, Observed& observed) {
  if (!family.has_daemon) return "its daemon may start at any moment";
  if (witness.daemon.empty()) return "its next job's cgroup is not known";
  for (const pid_t pid : family.roots) {
    const Result<CgroupPaths> cgroups = cgroups_of(pid);
    if (!cgroups) continue;  // it has ended
    if (witness.scatters_jobs && !cgroups->v1) return "its next job's cgroup is not known";
    std::string path = cgroups->v2.value_or("");
    while (!scheduler_that_manages(parent_path(path)).empty()) path = std::string(parent_path(path));
    if (!pass_cgroup(path, observed)) return "no cgroup tells its jobs from other processes";
  }
  return "";
}

// No job can pass for unfenced by what it claims. A hold names only the cgroup of its job's first step.
bool is_fenced(const Scheduler& scheduler, const JobProcess& job, const CgroupPaths& cgroups, int64_t start,
               const std::vector<Hold>& holds) {
  const auto is_a_fence = [](const std::string& path) {
    return has_text(path, text("/{}-", kOwnCgroupPrefix));
  };
  return std::any_of(holds.begin(), holds.end(), [&](const Hold& hold) {
    if (!hold.is_schedulers() || hold.kind != scheduler.name || hold.uid != job.uid) return false;
    // Where root's hook only records the hold, a starter asks the service for the fence.
    if (hold.fence.empty()) return std::any_of(cgroups.all.begin(), cgroups.all.end(), is_a_fence);
    return hold.cgroup.encloses(cgroups) || hold.leader.pid == job.launcher ||
           (scheduler.has_steps && hold.since <= start + 1);
  });
}

// A later step may get a fence, so those found to have none are remembered, unless they were just starting.
void pass_running_jobs(const Scheduler& scheduler, const Family& family, const std::vector<Hold>& holds,
                       bool fences, Json& memo, Observed& observed) {
  constexpr int64_t kTimeToFenceS = 5;
  const std::vector<std::string> known = list_at(memo, "unfenced");
  std::vector<std::string> unfenced;
  for (const JobProcess& job : family.jobs) {
    const std::string key = text("{}-{}", job.id.pid, job.id.start_tick);
    const Result<CgroupPaths> cgroups = cgroups_of(job.id.pid);
    const std::optional<int64_t> start = process_start_time(job.id.pid);
    if (!cgroups || !start) continue;
    if (!contains(known, key) && is_fenced(scheduler, job, *cgroups, *start, holds)) continue;
    if (contains(known, key) || !fences || *start + kTimeToFenceS < time(nullptr)) unfenced.push_back(key);
    if (!pass_cgroup(cgroups->v2.value_or(""), observed))
      observed.passes.push_back({Pass::Kind::users, "", job.uid, job.uid});
  }
  memo["unfenced"] = unfenced;
}

}  // namespace

void spare_unfenced_jobs(const Site& site, const std::vector<Hold>& holds, Json& memo, Observed& observed) {
  constexpr int64_t kTimeToRestartMs = 60'000;
  for (const Tools* tools : all_tools()) {
    const Scheduler& scheduler = tools->scheduler();
    const Witness& witness = *find_witness(scheduler.name);
    Json& own = memo[std::string(scheduler.name)];
    const bool is_expected = is_started(witness) || number_at(own, "expected_until") > monotonic_ms();
    // This spares a machine with no scheduler the walk through /proc.
    const auto is_its = [&](const Hold& hold) { return hold.kind == scheduler.name; };
    if (!is_expected && list_at(own, "unfenced").empty() &&
        std::none_of(holds.begin(), holds.end(), is_its) && !scheduler.runs_here({}))
      continue;

    const Family family = family_of(scheduler, witness);
    if (family.has_daemon) {
      own["expected_until"] = monotonic_ms() + kTimeToRestartMs;
      if (observed.scheduler.empty()) observed.scheduler = scheduler.title;
    }
    const bool is_adapted = witness.has_adapter && has_adapter(*tools, own);
    pass_running_jobs(scheduler, family, holds, is_adapted && site.config.mode == Mode::enforce, own,
                      observed);
    if (is_adapted || (!family.has_daemon && !is_expected)) continue;
    if (const std::string cause = pass_future_jobs(witness, family, observed); !cause.empty()) {
      observed.why_no_guard = text("no adapter fences the jobs of {}, and {}", scheduler.title, cause);
    }
  }
}

}  // namespace gpufence::monitor
