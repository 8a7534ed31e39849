// The if, elif, else and endif lines of one HTCondor configuration file.
#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"
#include "schedulers/htcondor/macros.h"

namespace gpufence {

class CondorConditions {
 public:
  enum class Truth { no, unknown, yes };

  // Whether `line` was one of the four; an Error where it is out of place. The version counts as the newest.
  Result<bool> take(std::string_view line, const CondorMacros& macros);
  // Whether the lines that follow are in force.
  Truth in_force() const { return open_.empty() ? Truth::yes : open_.back().in_force; }
  bool all_closed() const { return open_.empty(); }

 private:
  struct Level {
    Truth remaining;  // whether a later branch can still be taken
    Truth in_force;
    bool has_else = false;
  };

  std::vector<Level> open_;
};

}  // namespace gpufence
