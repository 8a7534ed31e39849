// What the unprivileged commands need to know of a scheduler. Each folder here defines NAME_tools(), and
// leaves null or empty whatever its scheduler lacks. No privileged program links this table.
#pragma once

#include <map>
#include <span>

#include "base/json_fwd.h"
#include "schedulers/scheduler.h"

namespace gpufence {

namespace lint {
struct Linter;
}
namespace doctor {
struct Adviser;
}
struct Stepper;

// `gpufence setup NAME`.
struct Setup {
  const char* name;
  Result<std::string> (*instructions)();
  // Succeeds only where they have been followed on this node. See schedulers/in_place.h.
  Result<void> (*check)();
};

// An option of `gpufence job` that prints one attribute from a scheduler's description of the job.
struct AttributeOption {
  using Value = std::pair<Json, std::string>;  // as JSON, and as plain text
  const char* name;                            // without dashes
  const char* help;
  const char* kept_in;  // what the scheduler calls such descriptions, in the plural
  // The code is ENODATA where the description lacks that attribute.
  Result<Value> (*read)(const Environment&, const std::string& attribute);
};

// What a scheduler's variables say of the step that a process is in. Zero where they say nothing.
struct StepShare {
  size_t tasks = 0;  // on all nodes; they share one output
  size_t tasks_here = 0;
  size_t gpus_here = 0;
  size_t cpus_here = 0;
};

struct RunningJob {
  Job job;
  std::optional<uid_t> uid;
  std::vector<GpuRef> gpus;
};
// By job id, what need not be asked again while someone watches.
using JobMemo = std::map<std::string, std::string>;

struct Tools {
  const Scheduler& (*scheduler)();
  Setup setup;                  // fences every job
  Setup login_setup;            // adopts ssh logins into their jobs
  std::string_view login_step;  // the Job::step of such logins
  const lint::Linter* linter;
  const doctor::Adviser* adviser;
  const Stepper* stepper;
  std::span<const AttributeOption> attribute_options;

  // Every user's jobs on this node, for `status` where no adapter has recorded any.
  Result<std::vector<RunningJob>> (*running_jobs)(const Node&, const Environment&, JobMemo&);
  // The job in a narrow column, where its scheduler's name and its id are too long.
  std::string (*short_label)(const Job&);
  StepShare (*step_share)(const Environment&);
  // The name by which its commands take this node.
  std::string (*node_name)(const Environment&);
  // Lets `run` lease GPUs in a job for which nobody has chosen any: how many, or 0 where no number is set.
  size_t (*counted_gpus)(const Environment&);
};

#define SCHEDULER(name) const Tools& name##_tools();
#include "schedulers/table.inc"
#undef SCHEDULER

// In the order of table.inc.
std::span<const Tools* const> all_tools();
// All null for a scheduler that this release does not know.
const Tools& tools_for(const Job& job);

// Whether `job` stands for the logins that were adopted into it.
bool is_login_step(const Job& job);
StepShare step_share(const Environment& environment);
// As the schedulers' commands take it; failing that, the host's name.
std::string node_name(const Environment& environment);

}  // namespace gpufence
