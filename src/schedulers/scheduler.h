// How to find a scheduler's job and its grant. Each folder here defines NAME_scheduler().
#pragma once

#include <array>
#include <span>

#include "schedulers/jobs.h"

namespace gpufence {

struct Login;
struct LoginJob;
struct Site;

struct Scheduler {
  std::string_view name;      // of its folder, as in Job::scheduler
  std::string_view title;     // as people write it
  std::string_view launcher;  // the name of the process that starts its jobs
  // Files that its daemon usually keeps while it runs, for a caller who cannot see the daemon itself.
  std::array<const char*, 3> traces{};
  // Sites start it inside another scheduler's job, so where both claim a process, it is taken for the inner.
  bool runs_inside_others = false;
  // A job's processes are in its steps. A process with no step, such as an allocation's shell, is beside it.
  bool has_steps = false;

  // Cheap, and asks no daemon.
  std::optional<Job> (*enclosing_job)(const Process&);
  // For the enclosing job, or for one that jobs_of named. The code is ENODATA where the scheduler has chosen
  // no particular GPUs, so that it puts no limit on a scheduler inside the job.
  Result<Grant> (*grant)(const Node&, const Process&, const Job&);
  // The ids of the jobs that the process's owner has running on this node. May be null.
  Result<std::vector<std::string>> (*jobs_of)(const Process&);
  // Whether its daemon runs here. Nearly free on a machine where it is not configured.
  bool (*runs_here)(const Environment&);
  // The enclosing job's id, where enclosing_job leaves it out because it costs a file. May be null.
  std::string (*look_up_id)(const Environment&);
  // For the PAM module's helper; see login.h. May be null.
  Result<LoginJob> (*job_of_login)(Site&, const Login&);

  Job job(std::string id, std::string step = "") const {
    return {std::string(name), std::move(id), std::move(step), std::string(title)};
  }
};

#define SCHEDULER(name) const Scheduler& name##_scheduler();
#include "schedulers/table.inc"
#undef SCHEDULER

// The likeliest to be innermost comes first.
std::span<const Scheduler* const> schedulers();
// Null for a name that this release does not know.
const Scheduler* find_scheduler(std::string_view name);

}  // namespace gpufence
