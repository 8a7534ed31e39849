// Lists of names with ranges, for nodes and device files: "n[01-04,07],r[1-2]n[1-4]", "/dev/nvidia[0,2-3]".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpufence {

// Without expanding it. A malformed part of the list matches nothing.
bool hostlist_contains(std::string_view hostlist, std::string_view name);

// The names in order, repeats kept. Fails on a malformed list, and with E2BIG on more than `limit` names.
Result<std::vector<std::string>> expand_hostlist(std::string_view hostlist, size_t limit);

}  // namespace gpufence
