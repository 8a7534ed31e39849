#include <ctime>

#include "base/json.h"
#include "base/users.h"
#include "cli/choice.h"
#include "cli/draining.h"
#include "cli/output.h"
#include "holds/calendar.h"
#include "launch/drains.h"

namespace gpufence::cli {
namespace {

void warn_of_holds(const Node& node, const GpuRef& ref) {
  std::vector<Hold> holds = read_calendar(kReservation).value_or({}).holds;
  for (Hold& lease : Ledger().list(kLease).value_or({}).holds) holds.push_back(std::move(lease));
  for (const Hold& hold : holds) {
    if (common_gpus({ref}, gpus_at(node, hold.gpus).value_or({})).empty()) continue;
    report(fail("{} {} of {} still has GPU {}", hold.kind == kLease ? "run" : hold.kind, hold.id,
                user_name(hold.uid), node.describe(ref))
               .hint("to end it: gpufence cancel " + hold.id));
  }
}

Result<int> drain(const Arguments& arguments) {
  const std::string reason = arguments.value("reason").value_or("");
  TRY(check_label("--reason", reason, kLongestReason));
  const Draining chosen = TRY(gpus_to_drain("drain", arguments));
  const Store drains = calendar_of(kDrain);
  for (const GpuRef& ref : chosen.gpus) {
    const std::string address = chosen.node.address_of(ref);
    const Hold hold{.kind = kDrain,
                    .id = drain_id(address),
                    .gpus = {address},
                    .said_by = SaidBy::service,
                    .since = time(nullptr),
                    .name = reason};
    if (Result<Json> earlier = drains.read(hold.record_name()); !earlier && earlier.error().code != ENOENT)
      return earlier.take_error().hint("look at that file, remove it, and try again");
    TRY(drains.write(hold.record_name(), encode_hold(hold)));
    TRY(print(text("drained {}\n", chosen.node.describe(ref))));
    warn_of_holds(chosen.node, ref);
  }
  tell_service_of_drains();
  return 0;
}

}  // namespace

const Command& drain_command() {
  static const Command kCommand{
      "drain",
      Purpose::administer,
      "Take GPUs out of use",
      "IDS",
      {{"reason", 0, "TEXT", "for 'status', and for whoever asks for one of them"}},
      "No new run gets a drained GPU, and the guard closes it. Work in progress goes on. Its index stays "
      "the\n"
      "same, and the drain lasts until 'gpufence resume', through reboots too. It needs root.",
      drain,
      {{"sudo gpufence drain 3 --reason 'fan failed'", "nobody gets GPU 3"}}};
  return kCommand;
}

}  // namespace gpufence::cli
