#include "status/jobs.h"

#include <grp.h>

#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "holds/ledger.h"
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

std::vector<GpuRef> parts_at(const Node& node, const std::vector<std::string>& addresses) {
  std::vector<GpuRef> refs;
  for (const std::string& address : addresses) {
    if (const auto ref = node.at_address(address)) refs.push_back(*ref);
  }
  return node.smallest_parts(refs);
}

std::vector<Holder> from_ledger(const Node& node, std::vector<std::string>& notes) {
  Result<Ledger::Listing> listing = Ledger().list();
  if (!listing) listing = Ledger::Listing{.damaged = {listing.error()}};
  for (const Error& error : listing->damaged) notes.push_back(error.message);
  std::vector<Holder> holders;
  for (const Hold& hold : listing->holds) {
    if (!hold.is_established()) continue;  // a lease, or the job's own process, speaks for it
    if (hold.kind == kLease) {
      holders.push_back({.uid = hold.uid,
                         .gpus = parts_at(node, hold.gpus),
                         .pid = hold.leader.pid,
                         .fence = hold.fence,
                         .since = hold.since,
                         .token = hold.mark});
      continue;
    }
    holders.push_back({.uid = hold.uid,
                       .job = job_named(hold.kind, hold.job),
                       .gpus = parts_at(node, hold.gpus),
                       .fence = hold.fence,
                       .since = hold.since,
                       .cgroup = hold.cgroup.path});
  }
  return holders;
}

Result<Holder> from_its_process(const Node& node, const Process& process, const Job& job) {
  const std::string addresses = TRY(ask_as_owner(process, [&]() -> Result<std::string> {
    return join(node.addresses_of(TRY(find_job_grant(node, process, std::nullopt)).value_or(Grant{}).gpus),
                " ");
  }));
  const auto pieces = words(addresses);
  return Holder{.uid = process.uid, .job = job, .gpus = parts_at(node, {pieces.begin(), pieces.end()})};
}

void add_details(Holder& holder, const Process& process) {
  if (holder.pid) return;
  holder.pid = process.pid;
  holder.command = shell_line(command_of(process.pid));
  if (holder.fence.empty()) holder.fence = stated_fence(process.environment, enclosing_job(process));
  if (!holder.since) holder.since = process_start_time(process.pid);
}

// The first processes of jobs give the commands, and the jobs that nothing else told of.
void add_from_processes(const Node& node, std::vector<Holder>& holders, std::vector<std::string>& notes) {
  bool some_are_hidden = false;
  std::vector<std::string_view> launchers;
  for (const Scheduler* scheduler : schedulers()) launchers.push_back(scheduler->launcher);
  for (const pid_t pid : children_of_named(launchers)) {
    const Result<Process> process = glance_at_process(pid);
    if (!process) continue;
    const std::optional<Job> job = job_of(*process);
    if (job && is_login_step(*job)) continue;
    const auto known = std::find_if(holders.begin(), holders.end(), [&](const Holder& holder) {
      if (holder.uid != process->uid) return false;
      if (job) return holder.job->scheduler == job->scheduler && holder.job->id == job->id;
      return !holder.cgroup.empty() && contains(process->cgroups.all, holder.cgroup);
    });
    if (known != holders.end()) {
      add_details(*known, *process);
    } else if (!job) {
      some_are_hidden =
          some_are_hidden || (process->uid != 0 && geteuid() != 0 && process->uid != geteuid() &&
                              std::none_of(holders.begin(), holders.end(),
                                           [&](const Holder& h) { return h.uid == process->uid; }));
    } else if (Result<Holder> holder = from_its_process(node, *process, *job)) {
      add_details(holders.emplace_back(holder.take()), *process);
    } else {
      notes.push_back(text("the GPUs of {} are unknown: {}", describe(*job), holder.error().message));
    }
  }
  if (some_are_hidden) notes.emplace_back("other users have jobs here whose GPUs only root can find out");
}

}  // namespace

std::optional<Job> job_of(const Process& process) {
  std::optional<Job> job = enclosing_job(process);
  if (!job || !job->id.empty()) return job;
  job->id = ask_as_owner(process, [&] { return with_id(*job, process).id; }).value_or("");
  if (job->id.empty()) job->id = job->step;
  return job;
}

std::vector<Holder> JobFinder::find(const Node& node, const Process& self, std::vector<std::string>& notes) {
  std::vector<Holder> holders = from_ledger(node, notes);
  const std::optional<std::string> scheduler = running_scheduler(self.environment);
  for (const Tools* tools : all_tools()) {
    if (!holders.empty() || tools->running_jobs == nullptr || scheduler != tools->scheduler().title) continue;
    Result<std::vector<RunningJob>> asked = tools->running_jobs(node, self.environment, memo_);
    if (!asked)
      notes.push_back(
          text("cannot ask {} for its jobs: {}", tools->scheduler().title, asked.error().message));
    for (const RunningJob& running : std::move(asked).value_or({}))
      holders.push_back({.uid = running.uid, .job = running.job, .gpus = node.smallest_parts(running.gpus)});
  }
  if (scheduler || !holders.empty()) add_from_processes(node, holders, notes);
  return holders;
}

}  // namespace gpufence::status
