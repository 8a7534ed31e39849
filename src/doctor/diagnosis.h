// A finding of doctor's: besides its message, the evidence, the cause, and who can do what about it.
#pragma once

#include "base/finding.h"

namespace gpufence::doctor {

enum class Actor { user, administrator };

struct Remedy {
  Actor by;
  std::string what;
  std::string line;  // a command, in which COMMAND stands for the user's own, or a setting; may be empty
};

struct Diagnosis {
  Severity severity;
  std::string message;
  std::string evidence;
  std::string cause;
  std::vector<Remedy> remedies;  // any one will do
  std::string id;
};

}  // namespace gpufence::doctor
