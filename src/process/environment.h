// A process's environment variables, and changes to them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpufence {

struct VariableChange {
  std::string name;
  std::optional<std::string> value;  // none: unset it

  bool operator==(const VariableChange&) const = default;
};

class Environment {
 public:
  Environment() = default;
  // "NAME=value" entries; as with getenv, the first of a name counts.
  explicit Environment(std::vector<std::string> entries) : entries_(std::move(entries)) {}
  static Environment from(const char* const* entries);
  static Environment current();

  std::optional<std::string> get(std::string_view name) const;
  bool has(std::string_view name) const { return get(name).has_value(); }
  const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::vector<std::string> entries_;
};

// Changes the calling process's own environment.
Result<void> change_environment(const std::vector<VariableChange>& changes);

}  // namespace gpufence
