#include <array>
#include <map>

#include "base/files.h"
#include "base/local_time.h"
#include "base/quote.h"
#include "base/table.h"
#include "cli/command.h"
#include "cli/output.h"
#include "launch/runs/journal.h"
#include "process/exit_watch.h"

namespace gpufence::cli {
namespace {

constexpr int64_t kFollowPauseMs = 100;

Result<int> list_runs(const Journal& journal) {
  const auto [runs, damaged] = TRY(journal.list());
  for (const Error& problem : damaged) report(problem);
  std::vector<std::vector<std::string>> rows{{"ID", "NAME", "SUBMITTED", "STATE", "COMMAND"}};
  for (const RunRecord& run : runs)
    rows.push_back(
        {run.id, run.name, local_time_text(run.submitted_ms / 1000), state_text(run), run.command});
  TRY(print(runs.empty() ? "You have no detached run on this machine.\n" : format_table(rows)));
  return damaged.empty() ? 0 : kFoundProblem;
}

// Prints what each log has gained, under a heading whenever it turns to another of several.
class LogPrinter {
 public:
  LogPrinter(const Journal& journal, bool has_headings) : journal_(journal), has_headings_(has_headings) {}

  Result<void> print_more(const std::string& id) {
    // A sweep can have more logs than a process may keep open.
    const Fd log = TRY(open_file(journal_.log_path(id), O_RDONLY));
    std::array<char, 65536> block;
    for (off_t& printed = printed_[id];;) {
      const ssize_t size = pread(log.get(), block.data(), block.size(), printed);
      if (size < 0) return fail_errno("cannot read {}", journal_.log_path(id));
      if (size == 0) return {};
      if (has_headings_ && id != last_) TRY(print(text("{}==> {} <==\n", last_.empty() ? "" : "\n", id)));
      last_ = id;
      TRY(print({block.data(), static_cast<size_t>(size)}));
      printed += size;
    }
  }

 private:
  const Journal& journal_;
  bool has_headings_;
  std::string last_;
  std::map<std::string, off_t> printed_;
};

Result<int> logs(const Arguments& arguments) {
  const Journal journal = TRY(Journal::of_caller());
  const bool follows = arguments.has("follow");
  if (arguments.operands.empty())
    return follows ? fail("--follow needs a run").hint("'gpufence logs' lists them") : list_runs(journal);
  std::vector<std::string> ids;
  for (const std::string& word : arguments.operands) {
    const std::vector<std::string> more = TRY(journal.resolve(word));
    ids.insert(ids.end(), more.begin(), more.end());
  }
  LogPrinter printer(journal, ids.size() > 1);
  int status = 0;
  while (true) {
    std::vector<std::string> under_way;
    for (const std::string& id : ids) {
      // The state comes first, so that nothing written before the end is missed.
      const bool goes_on = follows && is_under_way(journal.read(id).value_or({}));
      if (const Result<void> printed = printer.print_more(id); !printed) {
        report(printed.error());
        status = kCouldNotRun;
      } else if (goes_on) {
        under_way.push_back(id);
      }
    }
    if (under_way.empty()) return status;
    ids = std::move(under_way);
    ExitWatch().wait(kFollowPauseMs + static_cast<int64_t>(ids.size()));
  }
}

}  // namespace

const Command& logs_command() {
  static const Command kCommand{
      "logs",
      Purpose::manage,
      "Show the output of your detached runs",
      "[RUN...]",
      {{"follow", 'f', nullptr, "go on until the runs have ended"}},
      "RUN is the id that 'gpufence run -d' printed, or a name, which stands for all of yours that have it.\n"
      "With no RUN, it lists your detached runs on this machine, and how each has ended.\n"
      "The logs are in ~/.local/state/gpufence, or under XDG_STATE_HOME, until you delete them.",
      logs,
      {{"gpufence logs", "list them"}, {"gpufence logs -f 1a2b3c4d", "follow one"}}};
  return kCommand;
}

}  // namespace gpufence::cli
