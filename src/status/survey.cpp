#include "status/survey.h"

#include <algorithm>

#include "base/quote.h"
#include "base/users.h"
#include "launch/leases/holders_text.h"
#include "launch/leases/mark.h"

namespace gpufence::status {
namespace {

Result<std::vector<Holder>> from_leases(const Node& node, const Board& board) {
  const std::set<uint64_t> ending = TRY(ending_leases(board));
  std::set<std::string> nameless = board.held;
  std::vector<Holder> holders;
  for (const Hold& lease : board.leases) {
    Holder holder{.uid = lease.uid,
                  .pid = lease.leader.pid,
                  .command = shown_command(lease),
                  .fence = lease.fence,
                  .since = lease.since,
                  .token = lease.mark,
                  .cgroup = lease.cgroup.path};
    for (const std::string& address : lease.gpus) {
      nameless.erase(address);
      if (const auto ref = node.at_address(address)) holder.gpus.push_back(*ref);
    }
    if (!ending.contains(lease.mark)) holders.push_back(std::move(holder));
  }
  for (const std::string& address : nameless) {
    if (const auto ref = node.at_address(address)) holders.push_back({.gpus = {*ref}});
  }
  return holders;
}

Occupier identify(const GpuUser& user) {
  Occupier occupier{.gpu = user.gpu, .pid = user.pid};
  const Result<Process> process = glance_at_process(user.pid);
  if (!process) return occupier;
  occupier.uid = process->uid;
  occupier.user = user_name(process->uid);
  occupier.command = shell_line(command_of(user.pid));
  if (const std::optional<Mark> mark = mark_of(user.pid)) occupier.lease = mark->outermost;
  occupier.job = job_of(*process);
  occupier.cgroups = process->cgroups.all;
  return occupier;
}

}  // namespace

Result<Status> take_survey(Node node, JobFinder& jobs) {
  const Process self = TRY(this_process());
  Status status{std::move(node), epoch_ms() / 1000};
  const Node& here = status.node;
  BoardReader reader = TRY(BoardReader::open(""));
  const Board board = TRY(reader.read(here.addresses_of(here.smallest_parts(here.whole_gpus()))));
  for (const Ticket* ticket : board.queue)
    status.queue.push_back(
        {*ticket, user_name(ticket->lease.uid), shown_command(*ticket), is_suspended(*ticket)});

  std::vector<Holder> holders = TRY(from_leases(here, board));
  for (Holder& job : jobs.find(here, self, status.notes)) holders.push_back(std::move(job));
  for (Holder& holder : holders) holder.user = holder.uid ? user_name(*holder.uid) : "";

  const Activity activity = read_activity(here);
  mark_faults(status.node, activity.faults);
  for (const GpuFault& fault : activity.faults)
    status.notes.push_back(text("the GPU at {} cannot be used: {}", here[fault.gpu].address, fault.cause));
  std::vector<Occupier> occupiers;
  occupiers.reserve(activity.users.size());
  for (const GpuUser& user : activity.users) occupiers.push_back(identify(user));
  status.rows = judge(here, holders, occupiers, activity);

  if (activity.nvml_failure) status.notes.push_back(activity.nvml_failure->message);
  status.sees_all_processes =
      activity.partly_seen.empty() &&
      std::all_of(occupiers.begin(), occupiers.end(), [](const Occupier& o) { return o.uid; });
  if (!status.sees_all_processes)
    status.notes.emplace_back("cannot see other users' processes, so trespassers may go unnoticed; root can");
  return status;
}

}  // namespace gpufence::status
