// --after: a run that starts only once others have succeeded.
#pragma once

#include "launch/runs/journal.h"

namespace gpufence {

// The caller's detached runs that `words` name, by id or name, with commas between. Of a name's runs, one is
// left out if the same command was submitted again, with the same folder and variables, after it had ended.
Result<std::vector<RunRecord>> find_predecessors(const Journal& journal,
                                                 const std::vector<std::string>& words);

// Says why the successor will never start, if that is already known.
Result<void> require_none_failed(const std::vector<RunRecord>& predecessors);

// Waits for each in turn, and fails at the first that does not succeed. It takes no place in any queue.
Result<void> await_predecessors(const Journal& journal, std::vector<RunRecord> predecessors);

}  // namespace gpufence
