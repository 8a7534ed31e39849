#include <algorithm>
#include <exception>

#include "base/table.h"
#include "cli/command.h"
#include "cli/output.h"

namespace gpufence::cli {

#define ENTRY(name) const Command& name##_command();
#include "cli/commands.inc"
#undef ENTRY

namespace {

// Functions, so that a launch builds the tables of its own command and no other.
using CommandEntry = std::pair<std::string_view, const Command& (*)()>;

std::vector<CommandEntry> commands() {
  return {
#define ENTRY(name) {#name, name##_command},
#include "cli/commands.inc"
#undef ENTRY
  };
}

std::string overview() {
  std::vector<CommandEntry> sorted = commands();
  std::stable_sort(sorted.begin(), sorted.end(), [](const CommandEntry& a, const CommandEntry& b) {
    return std::pair(a.second().purpose, a.first != "run") < std::pair(b.second().purpose, b.first != "run");
  });
  std::vector<std::vector<std::string>> rows;
  rows.reserve(sorted.size());
  for (const auto& [name, command] : sorted) rows.push_back({std::string(name), command().summary});
  return text(
      "Usage: gpufence COMMAND [OPTIONS]\n\nGives a job exactly its GPUs.\n\n{}\n"
      "'gpufence COMMAND --help' describes a command; 'gpufence --version' prints the version.\n",
      format_table(rows, "  "));
}

Result<int> show(std::string_view content) {
  TRY(print(content));
  return 0;
}

Result<int> invoke(const Command& command, int argc, char** argv) {
  Result<Arguments> arguments = parse_arguments(command, argc, argv);
  if (!arguments) return arguments.take_error().hint(text("see 'gpufence {} --help'", command.name));
  if (arguments->has("help")) return show(help_for(command));
  try {
    return command.run(*arguments);
  } catch (const std::exception& error) {
    return fail("internal error: {}", error.what());
  }
}

int exit_status(const Result<int>& result, int on_failure) {
  if (result) return *result;
  report(result.error());
  return result.error().exit_status != 0 ? result.error().exit_status : on_failure;
}

int dispatch(int argc, char** argv) {
  if (argc < 2) return exit_status(fail("no command was given").hint("see 'gpufence --help'"), kCouldNotRun);
  const std::string_view word = argv[1];
  const bool wants_help = word == "help" || word == "--help" || word == "-h";
  if (wants_help && argc == 2) return exit_status(show(overview()), kCouldNotRun);
  if (word == "--version") return exit_status(show("gpufence " GPUFENCE_VERSION "\n"), kCouldNotRun);

  const std::string_view wanted = wants_help ? argv[2] : word;
  for (const auto& [name, definition] : commands()) {
    if (name != wanted) continue;
    const Command& command = definition();
    if (wants_help) return exit_status(show(help_for(command)), kCouldNotRun);
    return exit_status(invoke(command, argc - 1, argv + 1),
                       command.purpose == Purpose::launch ? kLaunchFailed : kCouldNotRun);
  }
  return exit_status(fail("there is no command '{}'", wanted).hint("see 'gpufence --help'"), kCouldNotRun);
}

}  // namespace
}  // namespace gpufence::cli

int main(int argc, char** argv) {
  return gpufence::cli::dispatch(argc, argv);
}
