// Where this copy of gpufence is installed. Worked out from the running program, so that a tree which was
// moved, unpacked in a home folder, or never installed still finds its own parts.
#pragma once

#include <string>

#include "base/result.h"

namespace gpufence {

Result<std::string> own_program();
// `relative`, such as "lib/gpufence/pam_gpufence.so", under the folder that holds the program's bin/.
Result<std::string> installed_path(std::string_view relative);

}  // namespace gpufence
