// For schedulers that fence a job with a starter, which runs as the job's user, and that may record it with a
// pair of root's hooks, which say only who holds which GPUs.
#pragma once

#include <functional>

#include "holds/hold.h"
#include "process/process.h"
#include "schedulers/adviser.h"
#include "schedulers/hook.h"

namespace gpufence {

struct TaskGrant {
  Grant job;  // the fence leaves all of these open, so that ranks reach their peers
  std::optional<std::vector<GpuRef>> task;  // those in the variables, where they are fewer
};

// Has the service fence this process as the mode says, and gives the changes to `environment`.
Result<std::vector<VariableChange>> fence_task(
    const Job& job, const Environment& environment,
    const std::function<Result<TaskGrant>(const Node&, const Process&)>& find_grant);

// For root's hooks. Their schedulers take a node out of use when one fails, so a failure is only logged. The
// starter then finds the job's GPUs itself, and fails the job if it cannot. `has_ended` tells the jobs whose
// last hook never ran, as after a crash.
void record_job(const Job& job, const std::function<Result<Hold>(const Node&)>& find_hold,
                const std::function<bool(const Hold& earlier, const Hold& next)>& has_ended);
void release_job(const Job& job);

namespace doctor {
// Whether the starter that is named at `place` would work.
void check_starter(const Place& place, const std::string& path, std::string_view setup, Verdicts& verdicts);
// Whether the script at `path` calls the hook with that name.
bool calls_hook(const std::string& path, std::string_view name);
}  // namespace doctor

}  // namespace gpufence
