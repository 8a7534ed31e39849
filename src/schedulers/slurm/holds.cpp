#include "schedulers/slurm/holds.h"

#include "base/files.h"
#include "base/text.h"
#include "node/gpu_ids.h"
#include "process/proc_files.h"
#include "process/process.h"

namespace gpufence {
namespace {

bool is_for(const Hold& hold, uid_t uid) {
  return hold.is_schedulers() && hold.uid == uid;
}

// Anyone can give a process this name and title, but not root's real uid.
std::optional<std::string> job_of_step_daemon(pid_t pid) {
  if (process_name(pid) != "slurmstepd") return std::nullopt;
  const std::string title = read_file(text("/proc/{}/cmdline", pid)).value_or("");
  const auto step = cut(after_prefix(title, "slurmstepd: [").value_or(""), '.');
  if (!step || !is_owned_by(pid, 0)) return std::nullopt;
  return std::string(step->first);
}

}  // namespace

std::string slurm_hold_id(const std::string& job_id, const Environment& slurm) {
  const std::optional<std::string> name = slurm.get("SLURMD_NODENAME");
  return !name || contains(slurm_node_names({}), *name) ? job_id : text("{}@{}", job_id, *name);
}

Hold slurm_hold(const std::string& job_id, uid_t uid, const Environment& slurm,
                std::vector<std::string> gpus) {
  return {"slurm", slurm_hold_id(job_id, slurm), uid, job_id, std::move(gpus), SaidBy::scheduler};
}

Result<std::optional<Hold>> find_slurm_hold(const std::string& job_id, uid_t uid, const Environment& slurm) {
  const Ledger ledger;
  std::optional<Hold> hold = TRY(ledger.find("slurm", slurm_hold_id(job_id, slurm)));
  if (!hold && !slurm.has("SLURMD_NODENAME")) {
    const Ledger::Listing listing = TRY(ledger.list("slurm"));
    const auto found = std::find_if(listing.holds.begin(), listing.holds.end(), [&](const Hold& other) {
      return other.job == job_id && other.id != login_hold_id(job_id);
    });
    if (found != listing.holds.end()) hold = *found;
  }
  return hold && is_for(*hold, uid) ? hold : std::nullopt;
}

Result<SlurmGpuList> gpu_list_for(const Node& node, const Environment& slurm,
                                  const std::optional<Hold>& own) {
  SlurmGpuList list = TRY(SlurmGpuList::read(node, slurm));
  if (own) list.keep_numbers_of(node, *own);
  if (own || !list.departs_from_files()) return list;
  const Ledger::Listing listing = TRY(Ledger().list("slurm"));
  for (const Hold& hold : listing.holds) {
    const bool is_this_nodes = !slurm.has("SLURMD_NODENAME") || hold.id == slurm_hold_id(hold.job, slurm) ||
                               hold.id == login_hold_id(hold.job);
    if (hold.is_schedulers() && is_this_nodes) list.keep_numbers_of(node, hold);
  }
  return list;
}

Result<std::vector<GpuRef>> gpus_in_hold(const Node& node, const Hold& hold) {
  Result<std::vector<GpuRef>> gpus = gpus_at(node, hold.gpus);
  if (!gpus) return gpus.take_error().context("Slurm job " + hold.job);
  return gpus;
}

void recall_uuids(Node& node, const Hold& hold) {
  for (size_t i = 0; i < std::min(hold.gpus.size(), hold.uuids.size()); ++i) {
    const auto ref = node.at_address(hold.gpus[i]);
    if (ref && ref->mig) node.gpus[value_of(ref->gpu)].mig[*ref->mig].uuid = hold.uuids[i];
  }
}

std::vector<StepDaemon> step_daemons() {
  std::vector<StepDaemon> daemons;
  for (const pid_t pid : list_processes().value_or({})) {
    if (auto job_id = job_of_step_daemon(pid)) daemons.push_back({pid, std::move(*job_id)});
  }
  return daemons;
}

bool has_step_daemon(const std::string& job_id) {
  const std::vector<StepDaemon> daemons = step_daemons();
  return std::any_of(daemons.begin(), daemons.end(),
                     [&](const StepDaemon& daemon) { return daemon.job_id == job_id; });
}

std::vector<std::string> recorded_slurm_jobs(uid_t uid) {
  std::vector<std::string> ids;
  for (const Hold& hold : Ledger().list("slurm").value_or({}).holds) {
    if (is_for(hold, uid) && !contains(ids, hold.job) && has_step_daemon(hold.job)) ids.push_back(hold.job);
  }
  sort_job_ids(ids);
  return ids;
}

Result<std::vector<std::string>> running_slurm_jobs(uid_t uid, const SlurmController& controller) {
  Result<std::vector<std::string>> asked = controller.running_jobs(uid);
  if (asked) return asked;
  std::vector<std::string> recorded = recorded_slurm_jobs(uid);
  if (recorded.empty()) return asked;
  return recorded;
}

}  // namespace gpufence
