// The exception barrier, for code that runs inside another program or must not die without a word.
#pragma once

#include <exception>

#include "base/result.h"

namespace gpufence {

// What `work` returns, which is a Result, or an Error for whatever it throws.
template <typename Work>
auto without_exceptions(const Work& work) noexcept -> decltype(work()) {
  try {
    try {
      return work();
    } catch (const std::exception& thrown) {
      return fail("internal error: {}", thrown.what());
    }
  } catch (...) {
    return Error{"internal error"};  // short enough to need no memory
  }
}

}  // namespace gpufence
