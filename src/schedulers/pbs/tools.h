// The parts of PBS's entry in the table of tools.
#pragma once

#include "schedulers/tools.h"

namespace gpufence {

Result<std::string> pbs_setup();
Result<void> pbs_check();
extern const lint::Linter kPbsLinter;
extern const doctor::Adviser kPbsAdviser;

}  // namespace gpufence
