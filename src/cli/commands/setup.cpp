#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/setups.h"
#include "schedulers/in_place.h"

namespace gpufence::cli {

namespace {

std::vector<Setup> targets() {
  std::vector<Setup> all = adapter_setups();
  for (const Setup& own : own_setups()) all.push_back(own);
  return all;
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const Setup& target : targets()) names.emplace_back(target.name);
  return names;
}

Result<int> check(const Setup& target) {
  Result<void> found = check_in_time([&] { return require_in_place(target); });
  if (!found && found.error().code == kCannotTell)
    return found.take_error().context(text("cannot tell whether {} is set up", target.name));
  if (found) {
    TRY(print(text("{} is set up\n", target.name)));
    return 0;
  }
  if (found.error().hints.empty())
    found = found.take_error().hint(text("see 'gpufence setup {}'", target.name));
  TRY(print(text("{} is not set up: {}\n", target.name, found.error().describe())));
  return kFoundProblem;
}

Result<int> setup(const Arguments& arguments) {
  for (const Setup& target : targets()) {
    if (arguments.operands != std::vector<std::string>{target.name}) continue;
    if (arguments.has("check")) return check(target);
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
  static const Command kCommand{
      "setup",
      Purpose::administer,
      "Print the exact lines that turn gpufence on",
      kOperands.c_str(),
      {{"check", 0, nullptr, "say whether that set-up is in place on this node"}},
      "It changes nothing. The lines name the files of this installation.\n"
      "With --check, the exit status is 0 where it is in place, 1 where it is not, and 2 where that\n"
      "cannot be told.",
      setup,
      {{"gpufence setup service", "print the lines for the service"},
       {"gpufence setup service --check", "have they taken effect?"}}};
  return kCommand;
}

}  // namespace gpufence::cli
