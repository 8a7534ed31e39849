#include "launch/leases/timer.h"

#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/descriptors.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "holds/ending.h"
#include "holds/leftovers.h"
#include "process/exit_watch.h"
#include "process/orphan.h"

namespace gpufence {
namespace {

constexpr const char* kTitle = "gpufence-timer";

bool lives_until(const Hold& run, int64_t deadline) {
  while (true) {
    // A failure to look must not lift the limit.
    const Result<std::optional<pid_t>> process = live_process_of(run);
    if (process && !*process) return false;
    const int64_t left = deadline - monotonic_ms();
    if (left <= 0) return true;
    ExitWatch watch;
    if (!process || watch.add(**process)) watch.wait(process ? left : std::min<int64_t>(left, 1000));
  }
}

void keep_time(const Hold& run, int64_t seconds) {
  const int64_t deadline = monotonic_ms() + seconds * 1000;
  // Whoever reads a pipe waits for every copy of it to close. A file is kept, to share the run's position.
  struct stat errors {};
  const bool is_file = fstat(STDERR_FILENO, &errors) == 0 && S_ISREG(errors.st_mode);
  close_descriptors(0, is_file ? STDERR_FILENO : -1);
  const auto tell = [&](const std::string& message) {
    if (!is_file) return tell_owner(run, message);
    static_cast<void>(write_all(STDERR_FILENO, text("gpufence: {}\n", message)));
  };
  prctl(PR_SET_NAME, kTitle);
  set_title(kTitle);

  const int64_t warning = seconds_of_warning(seconds);
  if (!lives_until(run, deadline - warning * 1000)) return;
  tell(text("this run will be ended in {}, at its time limit of {}", duration_text(warning),
            duration_text(seconds)));
  if (!lives_until(run, deadline)) return;
  tell(text("ending this run, because it has reached its time limit of {}", duration_text(seconds)));
  static_cast<void>(end_processes({run}));
}

}  // namespace

Result<void> start_timer(int64_t seconds, uint64_t mark, const std::function<void()>& on_queued) {
  if (seconds == 0) return {};
  if (on_queued) on_queued();
  const Hold run{.uid = getuid(), .leader = identify_process(getpid()), .mark = mark};
  Result<pid_t> timer = start_orphan([&] { keep_time(run, seconds); });
  if (!timer) return timer.take_error().context("--time");
  return {};
}

}  // namespace gpufence
