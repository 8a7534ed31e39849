// The parts of Grid Engine's entry in the table of tools.
#pragma once

#include "schedulers/tools.h"

namespace gpufence::gridengine {

Result<std::string> setup();
Result<void> check_setup();
extern const lint::Linter kLinter;
extern const doctor::Adviser kAdviser;

}  // namespace gpufence::gridengine
