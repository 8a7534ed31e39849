#include "schedulers/htcondor/adapter.h"

#include <sys/stat.h>

#include <cstdlib>

#include "base/files.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/descriptors.h"
#include "fence/service_client.h"
#include "fence/usable.h"
#include "fence/verify.h"
#include "holds/adapters.h"
#include "node/driverless.h"
#include "node/guard_notice.h"
#include "node/lazy_nodes.h"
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

Error explained(Error error) {
  if (error.code == EBUSY) {
    return fail("HTCondor's own device program is on this job's cgroup, and allows no second one")
        .hint("the administrator must set STARTER_HIDE_GPU_DEVICES = False on this node");
  }
  if (error.code != ECONNREFUSED) return error;
  return fail("the gpufence service is not running on {}, so the job cannot be fenced", host_name())
      .hint("the administrator must start it: see 'gpufence setup service'");
}

// Not the grant of `run`: GPUFENCE_SCOPE and other schedulers' variables would come from the submit file.
// The wrapper is not root, so it has the service admit the job.
Result<Changes> admit_job(Site& site, const CondorJob& job) {
  make_lazy_nodes(site.node);
  see_through_guard(site.node);
  const Environment trusted = without_own_machine_ad(job.environment);
  const Grant grant = TRY(resolve_with_uuids(site.node, [&] { return condor_grant(site.node, trusted); }));
  TRY(require_usable(site.node, grant));
  const Plan plan = make_plan(site.node, grant.gpus);
  const std::string id = condor_job_id(job.environment);
  // In a pool that the user runs, the top cgroup that they own holds the daemons and the other jobs too.
  const bool is_own_pool = nearest_launcher(getppid()).value_or(Launcher{}).uid == getuid();
  Result<FenceKind> fence = ask_service_for_fence(plan, {{"on_owned_cgroup", !is_own_pool},
                                                         {"scheduler", htcondor_scheduler().name},
                                                         {"job", id.empty() ? "unknown" : id}});
  // A pool's nodes often share one configuration, and those without GPUs need no service.
  if (!fence && fence.error().code == ECONNREFUSED && can_go_unfenced(site.node)) return Changes{};
  if (!fence) return explained(fence.take_error());
  if (*fence == FenceKind::env) return Changes{};
  TRY(verify_fence(plan));
  TRY(drop_closed_descriptors(plan, *fence));
  return job_variables(site, grant, grant.gpus, *fence, {getpid(), getuid(), job.environment});
}

// sshd drops its environment, and the session reads the job's variables from this file instead.
Result<void> pass_to_ssh_session(const std::string& folder, const Changes& changes) {
  std::string script;
  for (const auto& [name, value] : changes) {
    script += value ? text("export {}={}\n", name, shell_word(*value)) : text("unset {}\n", name);
  }
  return write_all(TRY(open_file(folder + "/env.sh", O_WRONLY | O_APPEND)).get(), script);
}

// Sets the fence and this process's environment, and gives the command to execute.
Result<std::vector<std::string>> get_ready(const CondorJob& job) {
  LastGoodConfig settings = read_adapter_settings();
  // The site's own wrapper may be what confines its jobs, so none may start without it.
  if (contains(settings.unknown, "condor.next_wrapper")) {
    Error error = fail("cannot tell which wrapper comes next");
    for (const Error& fault : settings.faults) error.hints.push_back(fault.message);
    return error;
  }
  Changes changes;
  const std::string subject = describe(
      htcondor_scheduler().job(settings.config.mode == Mode::report ? condor_job_id(job.environment) : ""));
  TRY(as_mode_says(settings.config, "would hold " + subject, [&](Site& site) -> Result<void> {
    changes = TRY(admit_job(site, job));
    return {};
  }));
  if (const auto folder = job.ssh_folder(); folder && !changes.empty())
    TRY(pass_to_ssh_session(*folder, changes));

  clearenv();
  for (const std::string& entry : job.environment.entries()) {
    if (putenv(const_cast<char*>(entry.c_str())) != 0 && errno == ENOMEM)
      return fail_errno("cannot set the job's variables");
  }
  TRY(change_environment(changes));
  std::vector<std::string> command = std::move(settings.config.lists["condor.next_wrapper"]);
  command.insert(command.end(), job.command.begin(), job.command.end());
  // To the starter a bare name is a file in the job's folder, not one in PATH.
  if (!has_text(command[0], "/") && exists(command[0])) command[0].insert(0, "./");
  return command;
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

Error become_condor_job(const CondorJob& job) {
  Result<std::vector<std::string>> command = without_exceptions([&] { return get_ready(job); });
  return command ? execute(*command) : command.take_error();
}

}  // namespace gpufence
