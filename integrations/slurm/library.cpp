// libgpufence_slurm.so: src/schedulers/slurm/adapter.h for a caller in C.
#include "base/files.h"
#include "gpufence_slurm.h"
#include "holds/adapters.h"
#include "schedulers/slurm/adapter.h"

namespace gpufence {
namespace {

using Setter = int (*)(void*, const char*, const char*);

// Lives in the task's process from fence_task until the exec. Null before, and if memory ran out.
struct Pending {
  uint32_t job;
  Result<std::optional<FencedTask>> task;
};
Pending* pending = nullptr;

void tell_user(const Error& error) {
  static_cast<void>(write_all(STDERR_FILENO, text("gpufence: {}\n", error.describe())));
}

template <typename Work>
void run_script(const char* script, uint32_t job, const Work& work) noexcept {
  static_cast<void>(without_exceptions([&]() -> Result<void> {
    if (auto done = without_exceptions(work); !done)
      log_error(text("{} of Slurm job {}", script, job), done.error());
    return {};
  }));
}

void prolog(uint32_t job, uint32_t uid) {
  run_script("prolog", job,
             [&] { return begin_slurm_job(std::to_string(job), uid, Environment::current()); });
}

void epilog(uint32_t job) {
  run_script("epilog", job, [&] { return end_slurm_job(std::to_string(job), Environment::current()); });
}

void fence_task(uint32_t job, uint32_t uid, uint32_t step, int local_task, char** environment) {
  const auto fence = [&] {
    return fence_slurm_task({std::to_string(job), uid, step, local_task == 0, Environment::from(environment)},
                            Environment::current());
  };
  pending = new (std::nothrow) Pending{job, without_exceptions(fence)};
}

Result<void> apply(char** environment, Setter set, void* context) {
  if (!pending->task) return pending->task.error();
  std::optional<FencedTask>& task = *pending->task;
  if (!task) return {};
  const std::vector<VariableChange> changes = TRY(start_slurm_task(*task, Environment::from(environment)));
  for (const VariableChange& change : changes) {
    if (set(context, change.name.c_str(), change.value ? change.value->c_str() : nullptr) != 0)
      return fail("Slurm did not let {} be set", change.name);
  }
  if (task->notice) tell_user(*task->notice);
  return {};
}

int start_task(char** environment, Setter set, void* context) {
  const auto start = [&]() -> Result<void> {
    Result<void> started = without_exceptions([&] { return apply(environment, set, context); });
    if (started) return started;
    log_error(text("Slurm job {} was not fenced, so a task was not started", pending->job), started.error());
    tell_user(Error(started.error())
                  .context(text("this task was not started, as its GPUs on {} cannot be fenced", host_name()))
                  .hint("tell the administrator, who can run 'gpufence doctor --node' there"));
    return started;
  };
  return pending != nullptr && without_exceptions(start) ? 0 : -1;
}

}  // namespace
}  // namespace gpufence

extern "C" [[gnu::visibility("default")]] constinit const gpufence_slurm gpufence_slurm_v1{
    gpufence::prolog, gpufence::epilog, gpufence::fence_task, gpufence::start_task};
