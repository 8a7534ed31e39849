#include <algorithm>
#include <exception>

#include "base/table.h"
#include "cli/command.h"
#include "cli/offers.h"
#include "cli/output.h"
#include "cli/spelling.h"
#include "launch/left_over.h"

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

std::string first_examples() {
  return table_of({{"gpufence run python train.py", "wait for a free GPU, and run on it"},
                   {"gpufence run -d -g 2 python train.py", "two GPUs, and survive a logout"},
                   {"gpufence doctor", "why does my program not see its GPU?"}});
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
      "Usage: gpufence COMMAND [OPTIONS]\n\nGives a job exactly its GPUs.\n\n{}\nExamples:\n{}\n"
      "'gpufence COMMAND --help' describes a command; 'gpufence --version' prints the version.\n",
      format_table(rows, "  "), first_examples());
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
    // It is for doctor to point those out.
    if (command.name != std::string_view("doctor")) TRY(drop_left_over_variables());
    return command.run(*arguments);
  } catch (const std::exception& error) {
    return fail("internal error: {}", error.what());
  }
}

// A newcomer gets the examples even where the status cannot be had.
Result<int> greet(char** argv) {
  const int status = exit_status(invoke(status_command(), 1, argv), kCouldNotRun);
  TRY(print(text("\nTo begin ('gpufence --help' has more):\n{}", first_examples())));
  return status;
}

Result<int> offer(std::string_view what) {
  return show(TRY(offers_of(what)));
}

Error unknown_command(std::string_view word) {
  // What other queues call them.
  constexpr std::pair<const char*, const char*> kSynonyms[] = {
      {"kill", "cancel"}, {"stop", "cancel"}, {"queue", "status"},  {"ps", "status"},
      {"top", "status"},  {"ls", "list"},     {"submit", "run -d"}, {"exec", "run"}};
  std::vector<std::string> names{"help", "--help", "--version"};
  for (const CommandEntry& entry : commands()) names.emplace_back(entry.first);
  std::optional<std::string> meant = likely_meant(word, names);
  for (const auto& [synonym, name] : kSynonyms) {
    if (word == synonym) meant = name;
  }
  Error error = fail("there is no command '{}'", word);
  if (meant) error.hints.push_back(text("did you mean 'gpufence {}'?", *meant));
  if (!meant) error.hints.emplace_back("to start a program on a GPU, put 'gpufence run' before it");
  return std::move(error).hint("see 'gpufence --help'");
}

int dispatch(int argc, char** argv) {
  if (argc < 2) return exit_status(greet(argv), kCouldNotRun);
  const std::string_view word = argv[1];
  const bool wants_help = word == "help" || word == "--help" || word == "-h";
  if (wants_help && argc == 2) return exit_status(show(overview()), kCouldNotRun);
  if (word == "--version") return exit_status(show("gpufence " GPUFENCE_VERSION "\n"), kCouldNotRun);
  if (word == "--offer" && argc == 3) return exit_status(offer(argv[2]), kCouldNotRun);

  const std::string_view wanted = wants_help ? argv[2] : word;
  for (const auto& [name, definition] : commands()) {
    if (name != wanted) continue;
    const Command& command = definition();
    if (wants_help) return exit_status(show(help_for(command)), kCouldNotRun);
    return exit_status(invoke(command, argc - 1, argv + 1),
                       command.purpose == Purpose::launch ? kLaunchFailed : kCouldNotRun);
  }
  return exit_status(unknown_command(wanted), kCouldNotRun);
}

}  // namespace
}  // namespace gpufence::cli

int main(int argc, char** argv) {
  return gpufence::cli::dispatch(argc, argv);
}
