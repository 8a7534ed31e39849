// The namespace fence: a private /dev that has everything of the real one but the plan's closed devices.
// Covering single nodes would not do, because a node that is made again comes back uncovered.
#pragma once

#include "base/result.h"
#include "fence/dev_survey.h"

namespace gpufence {

// For a single-threaded caller. After a failure with the code ENOTRECOVERABLE, the caller's /dev may be half
// built, so it must not go on.
Result<void> enter_private_dev(DevSurvey contents);

}  // namespace gpufence
