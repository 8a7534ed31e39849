// The landlock fence: the caller may open every file but the plan's closed devices. It needs no privilege and
// no user namespace. Landlock can only permit, so each entry of /, /dev and the GPUs' folders gets a rule of
// its own.
#pragma once

#include "base/result.h"
#include "fence/dev_survey.h"

namespace gpufence {

// For a single-threaded caller. After a failure with the code ENOTRECOVERABLE it must not go on.
Result<void> enter_landlock(const Plan& plan, const DevSurvey& dev);

}  // namespace gpufence
