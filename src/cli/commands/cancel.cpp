#include "launch/runs/cancel.h"

#include "base/quote.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "launch/inventory.h"
#include "node/gpu_ids.h"

namespace gpufence::cli {
namespace {

Result<uid_t> user_called(const std::string& name) {
  if (const std::optional<uid_t> uid = uid_of(name)) return *uid;
  return fail("there is no user '{}'", name);
}

Result<RunChoice> choice_of(const Arguments& arguments) {
  RunChoice choice{arguments.operands};
  if (const auto user = arguments.value("user")) choice.user = TRY(user_called(*user));
  if (const auto ids = arguments.value(kGpuIds.name)) {
    Node node = TRY(take_full_inventory(true)).node;
    std::vector<GpuRef> gpus = TRY(parse_gpu_ids(node, *ids));
    choice.is_on_gpus = [node = std::move(node), gpus = std::move(gpus)](const Hold& hold) {
      return std::any_of(hold.gpus.begin(), hold.gpus.end(), [&](const std::string& address) {
        const std::optional<GpuRef> held = node.at_address(address);
        return held && !common_gpus({*held}, gpus).empty();
      });
    };
  }
  if (choice.words.empty() && !choice.user && !choice.is_on_gpus)
    return fail("cancel needs a run, --user or --gpu-ids").hint("'gpufence status' shows the ids");
  return choice;
}

Result<int> cancel(const Arguments& arguments) {
  const std::string reason = arguments.value("reason").value_or("");
  TRY(check_label("--reason", reason, kLongestReason));
  const RunChoice choice = TRY(choice_of(arguments));
  ChosenRuns chosen = TRY(choose_runs(TRY(find_live_runs()), choice));
  for (const std::string& word : chosen.over) report(fail("'{}' has already ended", word));
  if (chosen.runs.empty() && chosen.over.empty())
    report(fail("there is nothing to cancel")
               .hint("a scheduler's job is cancelled with the scheduler's own command"));
  std::vector<std::string> ids;
  ids.reserve(chosen.runs.size());
  for (const LiveRun& run : chosen.runs) ids.push_back(text("cancelled {}\n", printable(run.hold.id)));
  TRY(cancel_runs(std::move(chosen.runs), reason));
  TRY(print(join(ids, "")));
  return 0;
}

}  // namespace

const Command& cancel_command() {
  static const Command kCommand{
      "cancel",
      Purpose::manage,
      "End runs, waiters and reservations",
      "[RUN...]",
      {{"user", 0, "USER", "all of this user's"},
       {"gpu-ids", 'G', "IDS", "whatever holds these GPUs now"},
       {"reason", 0, "TEXT", "tell the owner why"}},
      "RUN is an id that 'gpufence status' shows, or a name, which stands for all of yours that have it.\n"
      "Every process of a run gets SIGTERM, and SIGKILL ten seconds later. The command returns once they\n"
      "have gone. Users cancel their own, and root anyone's. The run's terminal or log says who did it.",
      cancel,
      {{"gpufence cancel 1a2b3c4d", "one run"},
       {"gpufence cancel sweep", "all of yours with that name"},
       {"sudo gpufence cancel -G 3 --reason 'fan failed'", "whatever runs on GPU 3"}}};
  return kCommand;
}

}  // namespace gpufence::cli
