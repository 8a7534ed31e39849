// Numbers that nobody can guess.
#pragma once

#include <sys/random.h>

#include <cstdint>

#include "base/result.h"

namespace gpufence {

inline Result<uint64_t> random_number() {
  uint64_t number = 0;
  if (getrandom(&number, sizeof number, 0) != sizeof number) return fail_errno("cannot get a random number");
  return number;
}

}  // namespace gpufence
