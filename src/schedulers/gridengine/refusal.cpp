#include "schedulers/gridengine/refusal.h"

#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"
#include "base/text.h"
#include "schedulers/hook.h"

namespace gpufence {
namespace {

constexpr const char* kReasonVariable = "GPUFENCE_REFUSAL";

std::string in_one_line(const Error& reason) {
  std::vector<std::string> pieces{reason.message};
  pieces.insert(pieces.end(), reason.hints.begin(), reason.hints.end());
  return shortened(join(pieces, "; "), 2000);  // the shepherd cuts long lines in two
}

}  // namespace

Result<void> gridengine::replace_with_refusal(const ActiveJob& job, const Error& reason) {
  std::vector<VariableChange> settings{
      {"starter_method", text("{}/gridengine-refusal", parent_path(TRY(own_program())))}};
  // Each of these would run with the job's variables.
  for (const char* script :
       {"prolog", "epilog", "pe_start", "pe_stop", "suspend_method", "resume_method", "terminate_method"})
    settings.push_back({script, "none"});
  std::vector<VariableChange> variables{{kReasonVariable, in_one_line(reason)}, {"QRSH_WRAPPER", {}}};

  const std::string script = lower(job.setting("script_file"));
  const std::string daemon = script == "qrsh"      ? job.setting("rsh_daemon")
                             : script == "qrlogin" ? job.setting("rlogin_daemon")
                             : script == "qlogin"  ? job.setting("qlogin_daemon")
                                                   : "builtin";
  if (script == "interactive" || lower(daemon) != "builtin") return fail("the session has no starter");
  if (script == "qrlogin" || script == "qlogin") {
    // A login skips the starter, and a command does not.
    settings.insert(settings.end(), {{"script_file", "QRSH"},
                                     {"rsh_daemon", "builtin"},
                                     {"qrsh_tmpdir", job.setting("tmpdir")},
                                     {"qrsh_pid_file", job.setting("tmpdir") + "/pid"}});
    variables.push_back({"QRSH_COMMAND", "login"});
  }
  TRY(job.change_variables(variables));
  return job.change_settings(settings);
}

Result<int> gridengine::report_job_error(const Error& reason) {
  constexpr int kApplicationError = 30;  // as in accounting(5)
  TRY(replace_file(AT_FDCWD, "error", text("gpufence: {}\n", in_one_line(reason)), 0644));
  TRY(replace_file(AT_FDCWD, "exit_status", text("{}\n", kApplicationError), 0644));
  return kApplicationError;
}

Result<int> gridengine_refusal(const HookCall& call) {
  return fail("the job was not started: {}",
              call.environment.get(kReasonVariable).value_or("no reason was given"));
}

}  // namespace gpufence
