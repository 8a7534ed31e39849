// A finding of doctor's: besides its message, the evidence, the cause, and who can do what about it.
#pragma once

#include "schedulers/adviser.h"

namespace gpufence::doctor {

struct Diagnosis {
  Severity severity;
  std::string message;
  std::string evidence;
  std::string cause;
  std::vector<Remedy> remedies;  // any one will do
  std::string id;
};

}  // namespace gpufence::doctor
