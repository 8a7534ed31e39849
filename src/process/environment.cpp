#include "process/environment.h"

#include <unistd.h>

#include <cstdlib>

namespace gpufence {

Environment Environment::from(const char* const* entries) {
  std::vector<std::string> copies;
  for (; entries != nullptr && *entries != nullptr; ++entries) copies.emplace_back(*entries);
  return Environment(std::move(copies));
}

Environment Environment::current() {
  return from(environ);
}

std::optional<std::string> Environment::get(std::string_view name) const {
  for (const std::string& entry : entries_) {
    if (entry.size() > name.size() && entry[name.size()] == '=' && entry.starts_with(name)) {
      return entry.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

Result<void> change_environment(const std::vector<VariableChange>& changes) {
  for (const auto& [name, value] : changes) {
    // Unset first: setenv replaces only one of several entries with the same name.
    if (unsetenv(name.c_str()) != 0 || (value && setenv(name.c_str(), value->c_str(), 1) != 0)) {
      return fail_errno("cannot set {}", name);
    }
  }
  return {};
}

}  // namespace gpufence
