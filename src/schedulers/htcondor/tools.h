// The parts of HTCondor's entry in the table of tools.
#pragma once

#include "schedulers/tools.h"

namespace gpufence {

Result<std::string> condor_setup();
Result<void> condor_check();
extern const lint::Linter kCondorLinter;
extern const doctor::Adviser kCondorAdviser;

}  // namespace gpufence
