// Collecting the facts for `gpufence status`.
#pragma once

#include <functional>

#include "holds/site.h"
#include "status/jobs.h"

namespace gpufence::status {

struct Survey {
  // Returns once the monitor has published fresh figures, or false where it will not. It is called late, so
  // that the monitor can work meanwhile.
  std::function<bool()> await_monitor = [] { return false; };
  size_t most_commands = SIZE_MAX;  // of waiters; the rest are only counted
  JobFinder jobs;                   // remembers between surveys what need not be asked again
};

Result<Status> take_survey(Site site, Survey& survey);

}  // namespace gpufence::status
