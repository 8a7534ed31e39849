#include "summary/summary.h"

#include "base/files.h"
#include "base/json.h"
#include "cli/choice.h"
#include "cli/output.h"

namespace gpufence::cli {
namespace {

constexpr size_t kLargestInput = size_t{512} << 20;

// Unlike read_file, this waits for a pipe's writer, as with <(COMMAND).
Result<std::string> read_input(const std::string& path) {
  if (path == "-") return read_all(STDIN_FILENO, kLargestInput);
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return Error{errno_text(errno)};
  return read_all(file.get(), kLargestInput);
}

Result<int> summarise(const Arguments& arguments) {
  constexpr const char* kHowTo = "pipe in what 'gpufence doctor --json' or 'gpufence status --json' prints";
  if (arguments.operands.empty() && isatty(STDIN_FILENO) != 0) return fail("there is no input").hint(kHowTo);
  summary::Reading reading;
  for (const std::string& path :
       arguments.operands.empty() ? std::vector<std::string>{"-"} : arguments.operands) {
    const std::string name = path == "-" ? "standard input" : path;
    Result<std::string> content = read_input(path);
    if (!content) return content.take_error().context("cannot read " + name);
    summary::read_reports(*content, name, reading);
  }
  if (reading.reports.empty() && reading.damaged.empty()) return fail("the input is empty").hint(kHowTo);

  const std::vector<summary::Group> groups = summary::group_reports(reading.reports);
  TRY(arguments.has(kJson.name) ? print_json(json_document(as_json(groups, reading.damaged)))
                                : print(as_text(groups, reading.damaged)));
  if (groups.empty()) return fail("no node's report was found").hint(kHowTo);
  return reading.damaged.empty() && groups.front().severity() == Severity::note ? 0 : kFoundProblem;
}

}  // namespace

const Command& summary_command() {
  static const Command kCommand{
      "summary",
      Purpose::administer,
      "Group many nodes' reports, the odd ones first",
      "[FILE...]",
      {kJson},
      "It reads what 'doctor --json' or 'status --json' printed on many nodes, from the files or from\n"
      "standard input. Each line may begin with a node's name or a task's number and a colon, as pdsh,\n"
      "clush and a scheduler's launcher print it.\n"
      "Exit status: 0 all is well, 1 a node has a problem or a line is damaged, 2 no report was read.",
      summarise,
      {{"clush -a gpufence doctor --node --json | gpufence summary", "which nodes are odd?"},
       {"gpufence summary --json reports.txt", "the groups, for a program"}}};
  return kCommand;
}

}  // namespace gpufence::cli
