// HTCondor's table of settings, and the expansion of $(NAME) in it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "formats/source.h"

namespace gpufence {

struct CondorValue {
  std::string content;
  Place place;  // of the assignment; no file for a default
  // False where it depends on what only the running daemon knows: a built-in macro, a function such as
  // $ENV(), or an `if` on one. Such a reference is left in `content` as it was written.
  bool certain = true;
};

class CondorMacros {
 public:
  // Names ignore case. A reference to `name` itself stands for its previous value. False, and nothing is
  // assigned, once values have grown beyond any real configuration's.
  bool assign(std::string_view name, CondorValue value);

  // The expanded value that `daemon` ("STARTD", "STARTER"; or none) sees: DAEMON.NAME beats NAME.
  std::optional<CondorValue> get(std::string_view name, std::string_view daemon = "") const;
  CondorValue expand(std::string_view input, std::string_view daemon = "") const;

 private:
  struct Expansion;

  const CondorValue* find(std::string_view name, std::string_view daemon) const;
  void expand_into(std::string_view input, int depth, Expansion& expansion, std::string& output) const;

  std::map<std::string, CondorValue> values_;
  size_t bytes_assigned_ = 0;
};

}  // namespace gpufence
