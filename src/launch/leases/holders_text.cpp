#include "launch/leases/holders_text.h"

#include "base/duration.h"
#include "base/quote.h"
#include "base/text.h"
#include "base/users.h"
#include "process/process.h"

namespace gpufence {

std::string describe_addresses(const Node& node, const Addresses& addresses) {
  std::vector<std::string> names;
  names.reserve(addresses.size());
  for (const std::string& address : addresses) {
    const auto ref = node.at_address(address);
    names.push_back(ref ? node.describe(*ref) : address);
  }
  return join(names, ", ");
}

std::vector<std::string> describe_holders(const Node& node, const Board& board, const std::vector<Hold>& jobs,
                                          const std::vector<GpuUser>& intruders) {
  constexpr size_t kMostLines = 16;
  constexpr size_t kCommandWidth = 40;
  std::vector<std::string> lines;
  std::set<std::string> nameless = board.held;
  for (const Record& lease : board.leases) {
    for (const std::string& address : lease.gpus) nameless.erase(address);
    const std::string command = shortened(shown_command(lease), kCommandWidth);
    lines.push_back(text("{}: {} for {}{}", describe_addresses(node, lease.gpus), user_name(lease.uid),
                         duration_text((epoch_ms() - lease.since_ms) / 1000),
                         command.empty() ? "" : ", " + command));
  }
  for (const Hold& hold : jobs) {
    const std::string what = hold.kind == kLease ? " for " + duration_text(epoch_ms() / 1000 - hold.since)
                                                 : text(", in {} job {}", hold.kind, hold.job);
    lines.push_back(text("{}: {}{}", describe_addresses(node, hold.gpus), user_name(hold.uid), what));
  }
  for (const Hold& hold : jobs) {
    for (const std::string& address : hold.gpus) nameless.erase(address);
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
