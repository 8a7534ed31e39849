// A subcommand: one table of options drives its parsing, its help and its completions.
// cli/commands/NAME.cpp defines `const Command& NAME_command()`, and the build lists it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace gpufence::cli {

inline constexpr int kFoundProblem = 1;
inline constexpr int kCouldNotRun = 2;
inline constexpr int kLaunchFailed = 125;

struct Option {
  const char* name;   // without dashes
  char letter;        // or 0
  const char* value;  // a placeholder, choices such as "index|uuid", or nullptr for a switch
  const char* help;
};

struct Arguments {
  std::vector<std::pair<std::string, std::string>> options;  // name and value, as given
  std::vector<std::string> operands;

  bool has(std::string_view name) const { return value(name).has_value(); }
  // The last one given. A value with choices has been checked against them.
  std::optional<std::string> value(std::string_view name) const;
  std::vector<std::string> values(std::string_view name) const;
};

// Help lists the commands in this order.
enum class Purpose { launch, inspect, diagnose, administer };

struct Command {
  const char* name;
  // With `launch`, options end at the first operand, an operand is required, and a failure exits 125.
  Purpose purpose;
  const char* summary;
  const char* operands;  // as the usage line shows them; nullptr where there are none
  std::vector<Option> options;
  const char* details;  // the rest of --help
  Result<int> (*run)(const Arguments&);
};

Result<Arguments> parse_arguments(const Command& command, int argc, char** argv);
std::string help_for(const Command& command);

}  // namespace gpufence::cli
