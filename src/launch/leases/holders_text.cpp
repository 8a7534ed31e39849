#include "launch/leases/holders_text.h"

#include "base/duration.h"
#include "base/local_time.h"
#include "base/quote.h"
#include "base/text.h"
#include "base/users.h"
#include "holds/leftovers.h"
#include "process/process.h"

namespace gpufence {
namespace {

std::string last_words_of(pid_t pid, size_t count) {
  std::vector<std::string> command = command_of(pid);
  if (command.front().empty()) return "";
  if (count > 0 && count < command.size())
    command.erase(command.begin(), command.end() - static_cast<long>(count));
  return shell_line(command);
}

std::string describe_hold(const Hold& hold) {
  constexpr size_t kCommandWidth = 40;
  if (hold.kind == kDrain)
    return "drained" + (hold.name.empty() ? "" : ", " + shortened(hold.name, kCommandWidth));
  const std::string user = user_name(hold.uid);
  if (hold.kind == kReservation)
    return text("reserved by {} from {} to {}", user, local_time_text(hold.since),
                local_time_text(hold.until));
  if (hold.kind != kLease) return text("{}, in {} job {}", user, hold.kind, hold.job);
  const std::string command = shortened(shown_command(hold), kCommandWidth);
  return text("{} for {}{}", user, duration_text(epoch_ms() / 1000 - hold.since),
              command.empty() ? "" : ", " + command);
}

}  // namespace

std::string describe_addresses(const Node& node, const Addresses& addresses) {
  std::vector<std::string> names;
  names.reserve(addresses.size());
  for (const std::string& address : addresses) {
    const auto ref = node.at_address(address);
    names.push_back(ref ? node.describe(*ref) : address);
  }
  return join(names, ", ");
}

std::string shown_command(const Hold& lease) {
  const std::optional<pid_t> process = live_process_of(lease).value_or({});
  return process ? last_words_of(*process, 0) : "";
}

std::string shown_command(const Ticket& ticket) {
  return last_words_of(ticket.lease.leader.pid, ticket.command_words);
}

std::vector<std::string> describe_holders(const Node& node, const Board& board,
                                          const std::vector<Hold>& holds,
                                          const std::vector<GpuUser>& intruders) {
  constexpr size_t kMostLines = 16;
  std::vector<std::string> lines;
  std::set<std::string> nameless = board.held;
  for (const std::vector<Hold>* some : {&board.leases, &holds}) {
    for (const Hold& hold : *some) {
      for (const std::string& address : hold.gpus) nameless.erase(address);
      lines.push_back(text("{}: {}", describe_addresses(node, hold.gpus), describe_hold(hold)));
    }
  }
  if (!nameless.empty()) {
    lines.push_back(describe_addresses(node, {nameless.begin(), nameless.end()}) +
                    ": a lease whose record is missing or damaged");
  }
  for (const GpuUser& user : intruders) {
    lines.push_back(text("{}: in use without a lease, by process {} {}", node.describe(user.gpu), user.pid,
                         process_name(user.pid)));
  }
  if (lines.size() > kMostLines) {
    lines[kMostLines - 1] = text("and {} more; see 'gpufence status'", lines.size() - kMostLines + 1);
    lines.resize(kMostLines);
  }
  return lines;
}

}  // namespace gpufence
