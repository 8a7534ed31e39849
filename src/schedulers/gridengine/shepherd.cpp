// Grid Engine's shepherd_cmd. sge_execd starts it for every job, login and parallel task, in the job's folder
// and with the daemon's own variables. It fences itself and becomes the real shepherd, so nothing that the
// job's owner chose runs before the fence.
#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "node/driverless.h"
#include "schedulers/gridengine/holds.h"
#include "schedulers/gridengine/qstat.h"
#include "schedulers/gridengine/refusal.h"
#include "schedulers/gridengine/spooled_job.h"
#include "schedulers/hook.h"

namespace gpufence {
namespace gridengine {
namespace {

using Changes = std::vector<VariableChange>;

// The daemon's real user is root, but it acts as Grid Engine's own account, as must whoever uses its spool:
// that may be on NFS.
template <typename Work>
auto as_root(const Work& work) -> decltype(work()) {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (seteuid(0) != 0 || setegid(0) != 0) return fail_errno("cannot act as root");
  auto outcome = without_exceptions(work);
  if (setegid(group) != 0 || seteuid(user) != 0) return fail_errno("cannot act as Grid Engine's account");
  return outcome;
}

// The shepherd and qstat lie beside the daemon.
Result<std::string> programs_folder() {
  const std::string daemon = TRY(read_link(text("/proc/{}/exe", getppid())));
  if (!base_name(daemon).starts_with("sge_execd"))
    return fail("gpufence's shepherd_cmd was started by {}, and not by sge_execd", daemon)
        .hint("a site's own wrapper must end by executing it");
  return std::string(parent_path(daemon));
}

// Never from SGE_HGR_gpu: in a job that was granted no GPU, that is whatever was submitted.
Result<Share> find_share(const ActiveJob& job, const GpuResources& resources, const std::string& programs,
                         const Environment& daemons) {
  if (const auto requests = read_spooled_job(job.spool(), job.seat()))
    return share_of(*requests, resources, job.seat());
  constexpr int kTimeLimitMs = 60'000;
  std::vector<std::string> command{"/usr/bin/env", "-i"};
  for (const std::string& entry : daemons.entries()) {
    if (entry.starts_with("SGE_") || entry.starts_with("LD_LIBRARY_PATH=")) command.push_back(entry);
  }
  command.insert(command.end(), {programs + "/qstat", "-xml", "-j", std::to_string(job.seat().job)});
  Result<std::string> xml = output_of(command, kTimeLimitMs);
  if (!xml) return xml.take_error().context("cannot ask Grid Engine for the job's GPUs");
  return share_in_qstat(*xml, resources, job.seat());
}

Result<void> require_job_stays(const ActiveJob& job) {
  if (job.setting("enable_systemd") != "1" && job.setting("use_systemd") != "yes") return {};
  return fail("Grid Engine would move the job out of its fence, into a systemd scope")
      .hint("the administrator must put ENABLE_SYSTEMD=false in execd_params, or remove USE_CGROUPS=systemd");
}

// Gives the changes that it has made to the job's variables.
Result<Changes> fence(const ActiveJob& job, const std::string& programs, const Environment& daemons) {
  const LastGoodConfig settings =
      TRY(as_root([]() -> Result<LastGoodConfig> { return read_adapter_settings(); }));
  if (settings.config.mode == Mode::off) return Changes();
  const Result<Share> share = find_share(job, GpuResources(settings.config), programs, daemons);
  Changes changes;
  const auto work = [&](Site& site) -> Result<void> {
    if (!share) return share.error();
    if (!can_go_unfenced(site.node)) TRY(require_job_stays(job));
    changes = TRY(admit_shepherd(site, job, *share));
    return {};
  };
  TRY(as_root(
      [&] { return as_mode_says(settings.config, "would refuse Grid Engine job " + job.id(), work); }));
  if (!changes.empty()) TRY(job.change_variables(changes));
  return changes;
}

// Returns only on failure.
Result<void> become_shepherd(const HookCall& call) {
  const std::string programs = TRY(as_root(programs_folder));
  const ActiveJob job = TRY(ActiveJob::read(TRY(read_link("/proc/self/cwd"))));
  Result<Changes> fenced = without_exceptions([&] { return fence(job, programs, call.environment); });
  if (!fenced) {
    if (!replace_with_refusal(job, fenced.error())) return fenced.take_error();
    log_error("Grid Engine job " + job.id(), fenced.error());
  }
  // A job inherits the daemon's variables too.
  Changes removals = std::move(fenced).value_or({});
  std::erase_if(removals, [](const VariableChange& change) { return change.value.has_value(); });
  std::vector<std::string> command{text("{}/{}", programs, kShepherd)};
  command.insert(command.end(), call.arguments.begin(), call.arguments.end());
  if (call.arguments.empty()) command.emplace_back("-bg");  // which some releases pass only to their own
  return become(command, call.environment, removals);
}

}  // namespace
}  // namespace gridengine

Result<int> gridengine_shepherd(const HookCall& call) {
  if (getuid() != 0 || !exists("config") || !exists("environment"))
    return fail("this is Grid Engine's shepherd_cmd, for an sge_execd that root started")
        .hint("see 'gpufence setup gridengine'");
  const Error error = without_exceptions([&] { return gridengine::become_shepherd(call); }).take_error();
  log_error("Grid Engine", error);
  return gridengine::report_job_error(error);
}

}  // namespace gpufence
