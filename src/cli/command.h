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

// Completion goes by the placeholder, of an operand too: it knows FILE, PATH, PID, IDS, RUN and USER.
struct Option {
  const char* name;   // without dashes
  char letter;        // or 0
  const char* value;  // a placeholder, choices such as "index|uuid", or nullptr for a switch
  const char* help;
};

// Shown in the command's help and its man page. Together they should fit 100 columns.
struct Example {
  const char* line;  // as typed at a prompt
  const char* effect;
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
enum class Purpose { launch, manage, inspect, diagnose, administer };

struct Command {
  const char* name;
  // With `launch`, options end at the first operand, an operand is required, and a failure exits 125.
  Purpose purpose;
  const char* summary;
  const char* operands;  // as the usage line shows them; nullptr where there are none
  std::vector<Option> options;
  const char* details;  // the rest of --help
  Result<int> (*run)(const Arguments&);
  std::vector<Example> examples;
};

Result<Arguments> parse_arguments(const Command& command, int argc, char** argv);
std::string help_for(const Command& command);
// An indented line for each, with its effect as a comment.
std::string table_of(const std::vector<Example>& examples);

}  // namespace gpufence::cli
