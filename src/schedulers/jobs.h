// Finds a process's job and grant, under whichever scheduler.
#pragma once

#include "base/result.h"
#include "plan/grant.h"
#include "process/process.h"

namespace gpufence {

// A job of the scheduler with that name, as a hold records it.
Job job_named(std::string_view scheduler, std::string id, std::string step = "");

// Whether the processes that `job` encloses end with it. An allocation's own shell does not.
bool ends_with_job(const Job& job);

// The innermost job that `process` is in. Asks no daemon, and reads none of a scheduler's files.
std::optional<Job> enclosing_job(const Process& process);

struct Launcher {
  std::string_view scheduler;
  uid_t uid = 0;  // its real one
};
// The nearest of `pid` and its ancestors that starts a scheduler's jobs, going by their names.
std::optional<Launcher> nearest_launcher(pid_t pid);

// `job`, which encloses `process`, with its id if that can be found. Believes the process's environment.
Job with_id(Job job, const Process& process);

// The jobs that the process's owner has running on this node, under the schedulers that can tell.
Result<std::vector<Job>> jobs_on_node(const Process& process);

// The GPUs that a scheduler gave: to the job `job_id` if one is named, else to the enclosing job, else to
// the one job that the process's owner has on this node. None where there is no such job.
// Believes the process's environment, so root must not call this for another user.
Result<std::optional<Grant>> find_job_grant(const Node& node, const Process& process,
                                            const std::optional<std::string>& job_id);

// What the enclosing `run` or adapter gave the process, whose job is `enclosing`.
Result<std::optional<Grant>> inherited_grant(const Node& node, const Environment& environment,
                                             const std::optional<Job>& enclosing);

// The most that the process may choose from: what the enclosing `run` or adapter gave it, else as above.
Result<std::optional<Grant>> find_grant(const Node& node, const Process& process,
                                        const std::optional<std::string>& job_id);

// The title of a scheduler whose daemon runs on this node.
std::optional<std::string> running_scheduler(const Environment& environment);

}  // namespace gpufence
