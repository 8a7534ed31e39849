// cli/setup/NAME.cpp defines `Result<std::string> NAME_setup()`, the text for that target.
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"

namespace gpufence::cli {

#define ENTRY(name) Result<std::string> name##_setup();
#include "cli/setup.inc"
#undef ENTRY

namespace {

Result<int> setup(const Arguments& arguments) {
  const std::vector<std::pair<std::string, Result<std::string> (*)()>> targets{
#define ENTRY(name) {#name, name##_setup},
#include "cli/setup.inc"
#undef ENTRY
  };
  std::vector<std::string> names;
  for (const auto& [name, instructions] : targets) {
    names.push_back(name);
    if (arguments.operands != std::vector{name}) continue;
    TRY(print(TRY(instructions())));
    return 0;
  }
  return fail("setup takes one of: {}", join(names, ", "));
}

}  // namespace

const Command& setup_command() {
  static const Command kCommand{"setup",
                                Purpose::administer,
                                "Print the exact lines that turn gpufence on",
                                "slurm|ssh|condor|pbs|service",
                                {},
                                "It changes nothing. The lines name the files of this installation.",
                                setup};
  return kCommand;
}

}  // namespace gpufence::cli
