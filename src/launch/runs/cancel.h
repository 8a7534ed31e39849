// Choosing runs, and ending them.
#pragma once

#include <functional>

#include "launch/runs/live_runs.h"

namespace gpufence {

// Those that meet all that is given.
struct RunChoice {
  std::vector<std::string> words;  // ids, and names of the runs of `user` or else of the caller
  std::optional<uid_t> user;
  std::function<bool(const Hold&)> is_on_gpus;
};

struct ChosenRuns {
  std::vector<LiveRun> runs;
  std::vector<std::string> over;  // those of the words whose detached runs have all ended
};

// Fails for a word that names nothing, and where the caller asks for another's run and is not root.
Result<ChosenRuns> choose_runs(std::vector<LiveRun> live, const RunChoice& choice);

// Tells each owner who did it and why, and returns once all the processes have gone. One that cannot be
// cancelled does not spare the others.
Result<void> cancel_runs(std::vector<LiveRun> runs, std::string_view reason);

}  // namespace gpufence
