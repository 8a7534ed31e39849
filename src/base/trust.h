// Reading what only root can have written. Anything else fails with EPERM, and no link is followed.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

Result<Fd> open_trusted(const std::string& folder);
// `directory` is from open_trusted, and `folder` names it in errors.
Result<std::string> read_trusted(int directory, const std::string& folder, const std::string& name,
                                 size_t limit);

}  // namespace gpufence
