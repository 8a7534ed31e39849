#include <ctime>

#include "base/duration.h"
#include "base/files.h"
#include "base/users.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "fence/service_client.h"
#include "monitor/figures.h"
#include "node/discover.h"
#include "status/history/report.h"

namespace gpufence::cli {
namespace {

Result<int64_t> start_of_period(const Arguments& arguments) {
  const std::optional<std::string> since = arguments.value("since");
  if (!since) return 0;
  Result<int64_t> period_ms = parse_duration(*since);
  if (!period_ms) return period_ms.take_error().context("--since");
  return std::max<int64_t>(time(nullptr) - *period_ms / 1000, 0);
}

// The monitor writes a trespass into the history only once it has ended.
std::vector<history::Record> present_trespasses(const Node& node) {
  std::vector<history::Record> records;
  for (const monitor::Trespass& trespass : monitor::read_figures(node, Ledger()).value_or({}).trespasses) {
    records.push_back({.kind = std::string(history::kTrespass),
                       .id = std::to_string(trespass.process.pid),
                       .scheduler = trespass.scheduler,
                       .job = trespass.job,
                       .gpus = trespass.gpus,
                       .uid = trespass.uid,
                       .start = trespass.start,
                       .end = 0});
  }
  return records;
}

Result<int> show_history(const Arguments& arguments) {
  using history::Format, history::Grouping;
  if (arguments.has(kJson.name) && arguments.has("csv")) return fail("give only one of --json and --csv");
  const int64_t since = TRY(start_of_period(arguments));
  const std::optional<std::string> user = arguments.value("user"), by = arguments.value("by");
  const std::optional<uid_t> uid = user ? uid_of(*user) : std::nullopt;
  if (user && !uid)
    return fail("there is no user '{}'", *user).hint("for an account that was removed, give its uid");
  if (!exists(kLastingFolder + std::string("/history")) && !exists(Ledger().beside().folder() + "/holds") &&
      !greet_service()) {
    report(fail("only the service and the schedulers' adapters keep a history, and none has run here")
               .hint("root can turn the service on: see 'gpufence setup service'"));
  }

  // With no TZ, the C library examines the zone's file again for each record.
  setenv("TZ", ":/etc/localtime", 0);
  // A history may be read on a machine whose GPUs have gone.
  const Node node = read_inventory("", Recall::own_too).value_or({});
  history::Report out(arguments.has(kJson.name) ? Format::json
                      : arguments.has("csv")    ? Format::csv
                                                : Format::table,
                      !by            ? Grouping::none
                      : by == "user" ? Grouping::user
                                     : Grouping::gpu,
                      since, node, user_name);
  const auto add = [&](const history::Record& record) -> Result<void> {
    constexpr size_t kBlock = 1 << 16;
    if (!uid || record.uid == *uid) out.add(record);
    if (out.output.size() < kBlock) return {};
    TRY(print(out.output));
    out.output.clear();
    return {};
  };
  const std::vector<Error> passed_over = TRY(history::read_history(kLastingFolder, since, add));
  for (const history::Record& record : present_trespasses(node)) TRY(add(record));
  out.finish();
  TRY(print(out.output));
  for (const Error& error : passed_over) report(error);
  return passed_over.empty() ? 0 : kFoundProblem;
}

}  // namespace

const Command& history_command() {
  static const Command kCommand{
      "history",
      Purpose::inspect,
      "List what ran, how it ended, and who trespassed",
      nullptr,
      {{"since", 0, "DURATION", "only what ended within that time, such as 30d"},
       {"user", 0, "USER", "only that user's"},
       {"by", 0, "user|gpu", "add up GPU-hours, idle hours and trespasses"},
       kJson,
       {"csv", 0, nullptr, "print CSV, for a spreadsheet"}},
      "A trespass is a process that used a GPU outside its grant. In report mode, these are the processes "
      "that\n"
      "enforcing would affect. The exit status is 1 where a damaged line was left out.",
      show_history,
      {{"gpufence history --since 1d", "what ran since yesterday"},
       {"gpufence history --since 30d --by user", "the month's report"}}};
  return kCommand;
}

}  // namespace gpufence::cli
