#include "doctor/doctor.h"

#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/setups.h"
#include "doctor/abridge.h"
#include "doctor/ask_driver.h"
#include "doctor/expected.h"
#include "doctor/report.h"
#include "schedulers/tools.h"

namespace gpufence::cli {
namespace {

// On one line, so that the lines of many nodes can share a pipe.
Result<void> print_document(const Json& content) {
  const Environment environment = Environment::current();
  Json document = json_document({{"node", node_name(environment)}});
  document.update(content);
  const bool is_shared = step_share(environment).tasks > 1 && member(content, "against").is_null();
  return print(one_line(is_shared ? doctor::abridged(document) : document) + "\n");
}

Result<int> run_on_node(const Arguments& arguments) {
  const auto expected = TRY(doctor::parse_expectations(arguments.values("expect"), own_setups()));
  doctor::NodeHealth health = doctor::examine_node();
  doctor::check_expectations(expected, health);
  const int status = exit_status_of(health.findings);
  std::vector<std::string> parts;
  if (status == 0) parts.push_back("ok: " + join(health.sound, ", "));
  for (const Finding& found : health.findings)
    parts.push_back(text("{}: {} [{}]", severity_name(found.severity), found.message, found.id));
  for (const std::string& gap : health.unchecked) parts.push_back("not checked: " + gap);
  const Json content{{"summary", join(health.sound, ", ")},
                     {"findings", to_json(health.findings)},
                     {"unchecked", health.unchecked}};
  TRY(arguments.has("json") ? print_document(content) : print(printable(join(parts, "; ")) + "\n"));
  return status;
}

Result<pid_t> pid_from(const Arguments& arguments, const char* option) {
  const std::optional<std::string> value = arguments.value(option);
  const std::optional<pid_t> pid = value ? parse_number<pid_t>(*value) : getpid();
  if (pid && *pid > 0) return *pid;
  return fail("--{} takes a process id, not '{}'", option, value.value_or(""))
      .hint("ps and pgrep show those");
}

Result<int> run(const Arguments& arguments) {
  if (const auto library = arguments.value("ask")) {
    TRY(print(one_line(doctor::driver_report(library == "cuda" ? Runtime::cuda : Runtime::rocm)) + "\n"));
    return 0;
  }
  if (arguments.has("node")) {
    if (!arguments.has("pid") && !arguments.has("against")) return run_on_node(arguments);
    return fail("--node looks at no process").hint("leave out either --node, or --pid and --against");
  }
  if (arguments.has("expect")) return fail("--expect checks the node").hint("add --node");
  const pid_t other = TRY(pid_from(arguments, "against"));
  Json report = TRY(doctor::examine_process(TRY(pid_from(arguments, "pid"))));
  if (arguments.has("against")) doctor::add_differences(report, TRY(doctor::examine_process(other)));
  TRY(arguments.has("json") ? print_document(report) : print(doctor::report_text(report)));
  return doctor::has_problems(report) ? kFoundProblem : 0;
}

}  // namespace

const Command& doctor_command() {
  static const Command command{
      "doctor",
      Purpose::diagnose,
      "Say why a process sees no GPU, the wrong one, or all of them",
      nullptr,
      {{"pid", 0, "PID", "look at this process (default: the calling one)"},
       {"against", 0, "PID", "also show how that process differs"},
       {"node", 0, nullptr, "check the node instead, in one line, for a health check"},
       {"expect", 0, "LIST",
        "with --node, fail unless these are in force: enforce, guard, or names of setup"},
       {"ask", 0, "cuda|hip", "only print what that library lists; doctor runs this itself"},
       {"json", 0, nullptr, "print one line of JSON, with the node's name"}},
      "Run it where the fault shows: in the job, the ssh login or the container. It looks through the\n"
      "process's own root, variables, cgroup and library search path. It then starts the process's own\n"
      "CUDA or HIP, as that user, and compares what that lists. With --node it wakes no GPU.\n"
      "\n"
      "Exit status: 0 no errors or warnings, 1 some, 2 could not run.\n",
      run,
      {{"gpufence doctor", "this shell"},
       {"gpufence doctor --pid 4242", "a process that is running"},
       {"gpufence doctor --node", "the node's health"}}};
  return command;
}

}  // namespace gpufence::cli
