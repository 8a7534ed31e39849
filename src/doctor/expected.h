// `doctor --node --expect`: what the administrator says must be in force on this node.
#pragma once

#include <functional>

#include "schedulers/in_place.h"

namespace gpufence::doctor {

struct Expectation {
  std::string name;
  std::function<Result<void>(const Config&)> check;
};

// `lists` have commas between their names. `others` are the set-ups that are no scheduler's.
Result<std::vector<Expectation>> parse_expectations(const std::vector<std::string>& lists,
                                                    const std::vector<Setup>& others);

// Adds an error for each that is not in force, or of which that cannot be told.
void check_expectations(const std::vector<Expectation>& expected, NodeHealth& health);

}  // namespace gpufence::doctor
