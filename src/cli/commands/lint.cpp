#include "lint/lint.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "lint/linters.h"

namespace gpufence::cli {
namespace {

std::string summary(const lint::Outcome& outcome) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    const auto count = std::count_if(outcome.findings.begin(), outcome.findings.end(),
                                     [&](const Finding& finding) { return finding.severity == severity; });
    if (count > 0) counts.push_back(counted(count, severity_name(severity)));
  }
  if (exit_status_of(outcome.findings) == 0) counts.insert(counts.begin(), "no problems");
  return text("checked {}: {}\n", counted(outcome.files.size(), "file"), join(counts, ", "));
}

Result<int> run(const Arguments& arguments) {
  const lint::Outcome outcome = TRY(lint::check(arguments.operands));
  if (arguments.has("json")) {
    TRY(print_json(json_document({{"findings", to_json(outcome.findings)}, {"files", outcome.files}})));
  } else {
    std::string output;
    for (const Finding& finding : outcome.findings) output += describe(finding);
    TRY(print(output + summary(outcome)));
  }
  return exit_status_of(outcome.findings);
}

std::string details() {
  std::string files;
  for (const lint::Linter* linter : lint::linters()) files += text("  {}\n", linter->in_help);
  return text(
      "Each PATH is a file or a folder; with none, this node's own files are read:\n{}"
      "Nothing is changed and no command is run.\n"
      "\n"
      "Exit status: 0 no errors or warnings, 1 some, 2 could not run.\n",
      files);
}

}  // namespace

const Command& lint_command() {
  static const std::string kDetails = details();
  static const Command command{"lint",
                               Purpose::diagnose,
                               "Check a scheduler's and a container runtime's settings for GPU mistakes",
                               "[PATH...]",
                               {{"json", 0, nullptr, "print the findings as JSON"}},
                               kDetails.c_str(),
                               run,
                               {{"gpufence lint", "this machine's settings"},
                                {"gpufence lint ./staging", "files that are not yet installed"}}};
  return command;
}

}  // namespace gpufence::cli
