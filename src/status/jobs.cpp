#include "status/jobs.h"

#include <grp.h>

#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "plan/hand_down.h"

namespace gpufence::status {
namespace {

constexpr int kTimeLimitMs = 10'000;

// What a job's own variables and files say is found out with its owner's rights, never with root's.
Result<std::string> ask_as_owner(const Process& process,
                                 const std::function<Result<std::string>()>& question) {
  constexpr gid_t kNoGroup = 65534;
  return ask_child(
      [&]() -> Result<std::string> {
        if (process.uid != geteuid() &&
            (setgroups(0, nullptr) != 0 || setgid(kNoGroup) != 0 || setuid(process.uid) != 0)) {
          return fail_errno("cannot act as its owner");
        }
        return question();
      },
      kTimeLimitMs);
}

// The job that the process is in, with its id. Root reads no file for this that the process names.
std::optional<Job> job_of(const Process& process) {
  std::optional<Job> job = enclosing_job(process);
  if (!job || !job->id.empty()) return job;
  job->id = ask_as_owner(process, [&] { return with_id(*job, process).id; }).value_or("");
  if (job->id.empty()) job->id = job->step;
  return job;
}

ShownHold unrecorded(const Job& job, uid_t uid, Addresses gpus) {
  return {{.kind = job.scheduler, .id = job.id, .uid = uid, .job = job.id, .gpus = std::move(gpus)}};
}

Result<ShownHold> from_its_process(const Node& node, const Process& process, const Job& job) {
  const std::string addresses = TRY(ask_as_owner(process, [&]() -> Result<std::string> {
    return join(node.addresses_of(TRY(find_job_grant(node, process, std::nullopt)).value_or(Grant{}).gpus),
                " ");
  }));
  const auto pieces = words(addresses);
  return unrecorded(job, process.uid, {pieces.begin(), pieces.end()});
}

void add_details(ShownHold& shown, const Process& process) {
  if (shown.pid != 0) return;
  shown.pid = process.pid;
  shown.command = shell_line(command_of(process.pid));
  if (shown.hold.fence.empty()) shown.hold.fence = stated_fence(process.environment, enclosing_job(process));
  if (shown.hold.since == 0) shown.hold.since = process_start_time(process.pid).value_or(0);
}

// The first processes of jobs give the commands, and the jobs that nothing else told of.
void add_from_processes(const Node& node, std::vector<ShownHold>& holds, std::vector<std::string>& notes) {
  bool some_are_hidden = false;
  std::vector<std::string_view> launchers;
  for (const Scheduler* scheduler : schedulers()) launchers.push_back(scheduler->launcher);
  for (const pid_t pid : children_of_named(launchers)) {
    const Result<Process> process = glance_at_process(pid);
    // Anyone can give a process a launcher's name, and then claim any job for its child.
    const pid_t launcher = proc_stat(pid).value_or(ProcStat{}).parent;
    if (!process || !(is_owned_by(launcher, 0) || is_owned_by(launcher, getuid()))) continue;
    const std::optional<Job> job = job_of(*process);
    if (job && is_login_step(*job)) continue;
    const auto is_its_users = [&](const ShownHold& shown) {
      return shown.is_job() && shown.hold.uid == process->uid;
    };
    const auto known = std::find_if(holds.begin(), holds.end(), [&](const ShownHold& shown) {
      const Hold& hold = shown.hold;
      return is_its_users(shown) &&
             (hold.leader.pid == launcher || (job ? hold.kind == job->scheduler && hold.job == job->id
                                                  : hold.cgroup.encloses(process->cgroups)));
    });
    if (known != holds.end()) {
      add_details(*known, *process);
    } else if (!job) {
      some_are_hidden =
          some_are_hidden || (process->uid != 0 && geteuid() != 0 && process->uid != geteuid() &&
                              std::none_of(holds.begin(), holds.end(), is_its_users));
    } else if (Result<ShownHold> found = from_its_process(node, *process, *job)) {
      add_details(holds.emplace_back(found.take()), *process);
    } else {
      notes.push_back(text("the GPUs of {} are unknown: {}", describe(*job), found.error().message));
    }
  }
  if (some_are_hidden) notes.emplace_back("other users have jobs here whose GPUs only root can find out");
}

}  // namespace

void JobFinder::complete(const Node& node, const Process& self, std::vector<ShownHold>& holds,
                         std::vector<std::string>& notes) {
  const bool has_jobs =
      std::any_of(holds.begin(), holds.end(), [](const ShownHold& shown) { return shown.is_job(); });
  const std::optional<std::string> scheduler = running_scheduler(self.environment);
  for (const Tools* tools : all_tools()) {
    if (has_jobs || tools->running_jobs == nullptr || scheduler != tools->scheduler().title) continue;
    Result<std::vector<RunningJob>> asked = tools->running_jobs(node, self.environment, memo_);
    if (!asked)
      notes.push_back(
          text("cannot ask {} for its jobs: {}", tools->scheduler().title, asked.error().message));
    for (const RunningJob& running : std::move(asked).value_or({}))
      holds.push_back(unrecorded(running.job, running.uid.value_or(monitor::kUnknownUser),
                                 node.addresses_of(running.gpus)));
  }
  if (scheduler || has_jobs) add_from_processes(node, holds, notes);
}

}  // namespace gpufence::status
