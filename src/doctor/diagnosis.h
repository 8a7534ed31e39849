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

std::string_view actor_name(Actor actor);
// All of its remedies, on one line.
std::string fix_of(const Diagnosis& found);

}  // namespace gpufence::doctor
