// Whether the guard is up, for those who only look.
#pragma once

#include "formats/config.h"

namespace gpufence {

// Root asks the kernel, where cgroup v2 is mounted. Anyone else goes by the guard's notice.
Result<void> require_guard(const Config& config);

}  // namespace gpufence
