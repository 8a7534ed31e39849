#include "launch/runs/after.h"

#include <array>
#include <map>

#include "base/text.h"
#include "process/exit_watch.h"

namespace gpufence {
namespace {

Result<std::vector<RunRecord>> runs_called(const Journal& journal, const std::string& word) {
  std::vector<RunRecord> runs;
  std::map<std::array<std::string, 3>, int64_t> last_submitted;
  const std::vector<std::string> ids = TRY(journal.resolve(word));
  for (const std::string& id : ids) {
    const RunRecord& run = runs.emplace_back(TRY(journal.read(id)));
    last_submitted[{run.command, run.folder, run.variables}] = run.submitted_ms;
  }
  std::erase_if(runs, [&](const RunRecord& run) {
    return !is_under_way(run) && last_submitted[{run.command, run.folder, run.variables}] >
                                     std::max(run.submitted_ms, run.exited_ms);
  });
  return runs;
}

Error not_started(const RunRecord& predecessor) {
  return fail("this run does not start, because {} {}", describe_run(predecessor.id, predecessor.name),
              state_text(predecessor))
      .hint(text("see 'gpufence logs {}'", predecessor.id));
}

}  // namespace

Result<std::vector<RunRecord>> find_predecessors(const Journal& journal,
                                                 const std::vector<std::string>& words) {
  std::vector<RunRecord> all;
  for (const std::string& list : words) {
    const bool is_one_name = has_text(list, ",") && journal.resolve(list);
    for (const std::string_view word : is_one_name ? std::vector<std::string_view>{list} : split(list, ',')) {
      Result<std::vector<RunRecord>> runs = runs_called(journal, std::string(word));
      if (!runs) return runs.take_error().context("--after");
      all.insert(all.end(), runs->begin(), runs->end());
    }
  }
  return all;
}

Result<void> require_none_failed(const std::vector<RunRecord>& predecessors) {
  for (const RunRecord& run : predecessors) {
    if ((run.exit_status || run.was_ended) && !has_succeeded(run)) return not_started(run);
  }
  return {};
}

Result<void> await_predecessors(const Journal& journal, std::vector<RunRecord> predecessors) {
  // A supervisor that has no lease stays for as long as anything that the command left, so its end may be
  // late.
  constexpr int64_t kLongestPauseMs = 10'000;
  for (int64_t pause = 250; !predecessors.empty(); pause = std::min(2 * pause, kLongestPauseMs)) {
    ExitWatch watch;
    const bool is_watched = watch.add(predecessors.front().supervisor);
    RunRecord run = TRY(journal.read(predecessors.front().id));
    if (is_watched && is_under_way(run)) {
      watch.wait(pause);
      continue;
    }
    run = TRY(journal.read(run.id));
    if (!has_succeeded(run)) return not_started(run);
    predecessors.erase(predecessors.begin());
  }
  return {};
}

}  // namespace gpufence
