// cli/setup/NAME.cpp defines `Result<std::string> NAME_setup()`, the text for that target. The
// schedulers bring their own.
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "schedulers/tools.h"

namespace gpufence::cli {

#define ENTRY(name) Result<std::string> name##_setup();
#include "cli/setup.inc"
#undef ENTRY

namespace {

std::vector<Setup> targets() {
  std::vector<Setup> all;
  for (const Tools* tools : all_tools()) {
    for (const Setup& target : {tools->setup, tools->login_setup}) {
      if (target.name != nullptr) all.push_back(target);
    }
  }
#define ENTRY(name) all.push_back({#name, name##_setup});
#include "cli/setup.inc"
#undef ENTRY
  return all;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const Setup& target : targets()) names.emplace_back(target.name);
  return names;
}

Result<int> setup(const Arguments& arguments) {
  for (const Setup& target : targets()) {
    if (arguments.operands != std::vector<std::string>{target.name}) continue;
    TRY(print(TRY(target.instructions())));
    return 0;
  }
  std::vector<std::string> names = target_names();
  std::sort(names.begin(), names.end());
  return fail("setup takes one of: {}", join(names, ", "));
}

}  // namespace

const Command& setup_command() {
  static const std::string kOperands = join(target_names(), "|");
  static const Command kCommand{"setup",
                                Purpose::administer,
                                "Print the exact lines that turn gpufence on",
                                kOperands.c_str(),
                                {},
                                "It changes nothing. The lines name the files of this installation.",
                                setup};
  return kCommand;
}

}  // namespace gpufence::cli
