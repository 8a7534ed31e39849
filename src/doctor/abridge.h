// A scheduler may pass a task's output on in pieces of 1 KiB, and mix the pieces of longer lines with other
// tasks'.
#pragma once

#include "base/json_fwd.h"

namespace gpufence::doctor {

// With its line end.
inline constexpr size_t kLongestSharedLine = 1024;

// `document` where it fits such a line. Otherwise "abridged" is true, and it keeps its schema, its node,
// every finding's id and severity, and as much of the rest as fits.
Json abridged(const Json& document);

}  // namespace gpufence::doctor
