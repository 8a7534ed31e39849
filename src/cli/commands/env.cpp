#include "base/json.h"
#include "base/quote.h"
#include "cli/choice.h"
#include "cli/output.h"

namespace gpufence::cli {
namespace {

Shell shell_of(const Arguments& arguments) {
  const std::string name = arguments.value("shell").value_or("sh");
  return name == "csh" ? Shell::csh : name == "fish" ? Shell::fish : Shell::sh;
}

// Each ends in a semicolon, because an unquoted substitution joins the lines.
std::string statement(const VariableChange& change, Shell shell) {
  if (!change.value) {
    return text("{} {};\n",
                shell == Shell::csh    ? "unsetenv"
                : shell == Shell::fish ? "set -e"
                                       : "unset",
                change.name);
  }
  const std::string word = shell_word(*change.value, shell);
  if (shell == Shell::sh) return text("export {}={};\n", change.name, word);
  return text("{} {} {};\n", shell == Shell::csh ? "setenv" : "set -gx", change.name, word);
}

Json as_json(const std::vector<VariableChange>& changes) {
  Json set = Json::object();
  Json unset = Json::array();
  for (const auto& [name, value] : changes) {
    if (value) {
      set[name] = *value;
    } else {
      unset.push_back(name);
    }
  }
  return json_document({{"set", set}, {"unset", unset}});
}

Result<int> env(const Arguments& arguments) {
  const Launch launch = TRY(prepare_without_lease(arguments));
  const std::vector<VariableChange> changes = environment_without_fencing(launch, id_format_of(arguments));
  if (arguments.has(kJson.name)) {
    TRY(print_json(as_json(changes)));
    return 0;
  }
  // Unsetting comes first: fish gives a status of failure for a variable that was not set.
  std::string unset;
  std::string set;
  for (const VariableChange& change : changes)
    (change.value ? set : unset) += statement(change, shell_of(arguments));
  TRY(print(unset + set));
  return 0;
}

}  // namespace

const Command& env_command() {
  static const Command kCommand{
      "env",
      Purpose::inspect,
      "Print the variables that point this shell at its GPUs",
      nullptr,
      {kGpuIds, kJob, kIdFormat, {"shell", 0, "sh|csh|fish", "the syntax to print (default: sh)"}, kJson},
      "  sh, bash, zsh   eval \"$(gpufence env)\"\n"
      "  csh, tcsh       eval `gpufence env --shell csh`\n"
      "  fish            gpufence env --shell fish | source\n\n"
      "This enforces nothing: only programs that honour the variables follow it.",
      env,
      {{"eval \"$(gpufence env)\"", "point this shell at its job's GPUs"},
       {"gpufence env -G 0,1 --json", "the variables for these two"}}};
  return kCommand;
}

}  // namespace gpufence::cli
