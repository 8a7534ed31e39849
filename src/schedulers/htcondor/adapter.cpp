#include "schedulers/htcondor/adapter.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "base/users.h"
#include "fence/usable.h"
#include "holds/adapters.h"
#include "node/guard_notice.h"
#include "node/lazy_nodes.h"
#include "schedulers/hook.h"
#include "schedulers/htcondor/grant.h"
#include "schedulers/scheduler.h"

namespace gpufence {
namespace {

using Changes = std::vector<VariableChange>;

// A job can bring a .machine.ad of its own among its input files.
Environment without_own_machine_ad(const Environment& environment) {
  const std::string path = environment.get(kMachineAdVariable).value_or("");
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 && status.st_uid != getuid()) return environment;
  std::vector<std::string> entries = environment.entries();
  std::erase_if(entries,
                [](const std::string& entry) { return entry.starts_with(text("{}=", kMachineAdVariable)); });
  return Environment(std::move(entries));
}

// Not the grant of `run`: GPUFENCE_SCOPE and other schedulers' variables would come from the submit file.
// The wrapper is not root, so it has the service admit the job.
Result<Changes> admit_job(Site& site, const CondorJob& job) {
  make_lazy_nodes(site.node);
  see_through_guard(site.node);
  const Environment trusted = without_own_machine_ad(job.environment);
  const Grant grant = TRY(resolve_with_uuids(site.node, [&] { return condor_grant(site.node, trusted); }));
  const std::string id = condor_job_id(job.environment);
  // In a pool that the user runs, the top cgroup that they own holds the daemons and the other jobs too.
  const bool is_own_pool = nearest_launcher(getppid()).value_or(Launcher{}).uid == getuid();
  Result<Changes> changes = fence_through_service(site, grant, job.environment,
                                                  {{"on_owned_cgroup", !is_own_pool},
                                                   {"scheduler", htcondor_scheduler().name},
                                                   {"job", id.empty() ? "unknown" : id}});
  if (changes || changes.error().code != EBUSY) return changes;
  return fail("HTCondor's own device program is on this job's cgroup, and allows no second one")
      .hint("the administrator must set STARTER_HIDE_GPU_DEVICES = False on this node");
}

// sshd drops its environment, and the session reads the job's variables from this file instead.
Result<void> pass_to_ssh_session(const std::string& folder, const Changes& changes) {
  std::string script;
  for (const auto& [name, value] : changes) {
    script += value ? text("export {}={}\n", name, shell_word(*value)) : text("unset {}\n", name);
  }
  return write_all(TRY(open_file(folder + "/env.sh", O_WRONLY | O_APPEND)).get(), script);
}

// Has the service fence this process to the slot's GPUs, as `mode` says, and executes the site's next wrapper
// or else the command. Returns only on failure.
Result<void> become_job(const CondorJob& job) {
  LastGoodConfig settings = read_adapter_settings();
  // The site's own wrapper may be what confines its jobs, so none may start without it.
  if (contains(settings.unknown, "condor.next_wrapper")) {
    Error error = fail("cannot tell which wrapper comes next");
    for (const Error& fault : settings.faults) error.hints.push_back(fault.message);
    return error;
  }
  Changes changes;
  std::string subject;
  if (settings.config.mode == Mode::report) {
    subject = text("{} of {}", describe(htcondor_scheduler().job(condor_job_id(job.environment))),
                   user_name(getuid()));
    // The service logs what it would close, but never loads the user database.
    log_line(LOG_INFO, text("report: {} starts", subject));
  }
  TRY(as_mode_says(settings.config, "would hold " + subject, [&](Site& site) -> Result<void> {
    changes = TRY(admit_job(site, job));
    return {};
  }));
  if (const auto folder = job.ssh_folder(); folder && !changes.empty())
    TRY(pass_to_ssh_session(*folder, changes));

  std::vector<std::string> command = std::move(settings.config.lists["condor.next_wrapper"]);
  command.insert(command.end(), job.command.begin(), job.command.end());
  // To the starter a bare name is a file in the job's folder, not one in PATH.
  if (!has_text(command[0], "/") && exists(command[0])) command[0].insert(0, "./");
  return become(command, job.environment, changes);
}

}  // namespace

std::optional<std::string> CondorJob::ssh_folder() const {
  for (const std::string& word : command) {
    const std::string_view folder = parent_path(word);
    if (base_name(word) == "sshd_config" && base_name(folder).starts_with(".condor_ssh_to_job_")) {
      return std::string(folder);
    }
  }
  return std::nullopt;
}

Result<int> condor_wrapper(const HookCall& call) {
  if (call.arguments.empty())
    return fail("this is HTCondor's USER_JOB_WRAPPER").hint("see 'gpufence setup condor'");
  const CondorJob job{call.arguments, call.environment};
  const Error error = without_exceptions([&] { return become_job(job); }).take_error();
  report_to_condor(job, error);
  return error.exit_status != 0 ? error.exit_status : kHookFailed;
}

}  // namespace gpufence
