#include "schedulers/pbs/adapter.h"

#include <pwd.h>

#include <ctime>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/verify.h"
#include "holds/adapter.h"
#include "launch/choice.h"
#include "launch/launch.h"
#include "node/discover.h"
#include "node/lazy_nodes.h"
#include "process/proc_files.h"
#include "schedulers/pbs/cgroup.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/pbs/holds.h"

namespace gpufence {
namespace {

using Changes = std::vector<VariableChange>;

// A child tries the fence, so that the helper is never among what is killed at the job's end.
Result<void> confirm(const CgroupFence& fence, const Launch& launch) {
  constexpr int kTimeLimitMs = 20'000;
  const auto try_it = [&]() -> Result<std::string> {
    TRY(move_into(fence, getpid()));
    Node inside = launch.node;
    mark_reachable(inside);
    TRY(require_usable(inside, launch.grant));
    TRY(verify_closed(launch.plan));
    return std::string();
  };
  TRY(ask_child(try_it, kTimeLimitMs));
  return {};
}

struct Admission {
  Launch launch;
  std::optional<CgroupFence> fence;  // none where nothing is to be fenced
};

// Settles the job's GPUs, records them, and readies the cgroup for `pid`.
Result<Admission> admit(const PbsJob& job, uid_t uid, pid_t pid, const Config& config) {
  Admission admission{{.config = config, .driver_libraries = config.container_driver_libraries}};
  Launch& launch = admission.launch;
  launch.node = TRY(discover_node());
  if (can_go_unfenced(launch.node) && TRY(count_local_gpus(job)) == 0) return admission;
  make_lazy_nodes(launch.node);

  const Fd lock = TRY(lock_pbs_holds());
  const std::optional<Hold> earlier = TRY(Ledger().find("pbs", job.id));
  launch.grant =
      TRY(resolve_with_uuids(launch.node, [&] { return settle_pbs_gpus(launch.node, job, earlier); }));
  launch.plan = make_plan(launch.node, launch.grant.gpus);
  Hold hold = earlier.value_or(Hold{.kind = "pbs",
                                    .id = job.id,
                                    .uid = uid,
                                    .job = job.id,
                                    .from_scheduler = true,
                                    .since = time(nullptr)});
  hold.gpus = launch.plan.granted;
  if (config.mode == Mode::enforce) {
    const CgroupPaths task = parse_cgroup_paths(TRY(read_file(text("/proc/{}/cgroup", pid))));
    admission.fence = TRY(fence_pbs_cgroup(job.id, task, fence_of(hold), launch.plan));
    hold.cgroup = admission.fence->path;
    hold.fence = name_of(admission.fence->kind);
  } else {
    log_line(Severity::note, report_line("PBS job " + job.id, launch.node, launch.grant.gpus, launch.plan));
  }
  TRY(Ledger().write(hold));
  if (admission.fence) TRY(confirm(*admission.fence, launch));
  return admission;
}

// PBS follows a task by its session. Another pass finds what was forked during the last.
Result<void> move_session(const CgroupFence& fence, pid_t pid, uid_t uid) {
  constexpr int kMostPasses = 10;
  const pid_t session = getsid(pid);
  // Once more, because the fence took time to make, and the id may have passed to another process.
  if (!is_owned_by(pid, uid)) return fail("process {} has ended", pid);
  TRY(move_into(fence, pid));
  bool moved_some = session > 1;
  for (int pass = 0; pass < kMostPasses && moved_some; ++pass) {
    moved_some = false;
    const std::vector<pid_t> all = TRY(list_processes());
    for (const pid_t other : all) {
      if (getsid(other) != session || process_state(other) == 'Z' || !is_owned_by(other, uid)) continue;
      moved_some = move_into(fence, other).value_or(false) || moved_some;
    }
  }
  return {};
}

Result<Changes> enter_job(const PbsJob& job, pid_t pid, const Environment* inherited, const Config& config) {
  if (!is_pbs_job_id(job.id)) return fail("'{}' is not a PBS job id", job.id);
  const passwd* owner = getpwnam(job.user.c_str());
  if (owner == nullptr) return fail("this node has no user '{}'", job.user);
  const uid_t uid = owner->pw_uid;
  // The user names the process to attach, and the MOM checks whose it is only after the hooks have run.
  if (inherited == nullptr && !is_owned_by(pid, uid)) return fail("{} has no process {}", job.user, pid);
  Admission admission = TRY(admit(job, uid, pid, config));
  if (!admission.fence) return Changes{};
  if (inherited == nullptr) {
    TRY(move_session(*admission.fence, pid, uid));
    return Changes{};
  }
  TRY(move_into(*admission.fence, pid));
  admission.launch.self.environment = *inherited;
  return environment(admission.launch, admission.fence->kind, IdFormat::index);
}

// `inherited` is null for pbs_attach.
Result<Changes> enter_as_mode_says(const PbsJob& job, pid_t pid, const Environment* inherited) {
  const Config config = read_adapter_settings().config;
  if (config.mode == Mode::off) return Changes{};
  Result<Changes> changes = enter_job(job, pid, inherited, config);
  if (changes) return changes;
  log_error((config.mode == Mode::report ? "report: would refuse PBS job " : "PBS job ") + job.id,
            changes.error());
  return config.mode == Mode::report ? Changes{} : changes;
}

}  // namespace

Result<Changes> launch_in_pbs_job(const PbsJob& job, pid_t pid, const Environment& inherited) {
  return enter_as_mode_says(job, pid, &inherited);
}

Result<void> attach_to_pbs_job(const PbsJob& job, pid_t pid) {
  TRY(enter_as_mode_says(job, pid, nullptr));
  return {};
}

}  // namespace gpufence
