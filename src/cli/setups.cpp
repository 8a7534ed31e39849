#include "cli/setups.h"

namespace gpufence::cli {

#define ENTRY(name)                   \
  Result<std::string> name##_setup(); \
  Result<void> name##_check();
#include "cli/setup.inc"
#undef ENTRY

std::vector<Setup> own_setups() {
  return {
#define ENTRY(name) {#name, name##_setup, name##_check},
#include "cli/setup.inc"
#undef ENTRY
  };
}

}  // namespace gpufence::cli
