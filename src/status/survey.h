// Collecting the facts for `gpufence status`.
#pragma once

#include "status/jobs.h"

namespace gpufence::status {

// `jobs` remembers between calls what need not be asked again.
Result<Status> take_survey(Node node, JobFinder& jobs);

}  // namespace gpufence::status
