// What every adapter shares. An adapter may run inside slurmstepd or sshd, so nothing here leaves a
// descriptor open or changes the process's state.
#pragma once

#include <exception>

#include "base/finding.h"
#include "formats/last_good_config.h"
#include "plan/plan.h"

namespace gpufence {

// Reads the settings afresh, so that a change of mode needs no restart. A slip in a file must neither change
// the mode nor fail every job in the queue, so it is only logged.
LastGoodConfig read_adapter_settings();

// Whether a job needs no fence here: the node has no GPU, and none that awaits its driver.
bool can_go_unfenced(const Node& node);

// One printable line to syslog, as "gpufence[PID]". Never waits, and is silent where there is no syslog.
void log_line(Severity severity, std::string_view line);
// "`subject`: message; hint; hint".
void log_error(std::string_view subject, const Error& error);

// The line for mode = "report": "report: `subject` keeps 2 (GPU-35a012ac); would close /dev/nvidia1 ...".
std::string report_line(std::string_view subject, const Node& node, const std::vector<GpuRef>& gpus,
                        const Plan& plan);

// The exception barrier: what `work` returns, which is a Result, or an Error for whatever it throws.
template <typename Work>
auto without_exceptions(const Work& work) noexcept -> decltype(work()) {
  try {
    try {
      return work();
    } catch (const std::exception& thrown) {
      return fail("internal error: {}", thrown.what());
    }
  } catch (...) {
    return Error{"internal error"};  // short enough to need no memory
  }
}

}  // namespace gpufence
