// A container that a daemon starts is no descendant of the launch. The watcher is one: it stays until the
// container has stopped, which keeps the lease, and it stops the container when the job ends.
#pragma once

#include "container/runtime.h"

namespace gpufence::container {

// Leaves a watcher behind and replaces this process with `command`. Only for a detached container in a job
// does it return instead, with the command's exit status, once the job's end is sure to end the container;
// `warn` is called where that cannot be made sure.
Result<int> start_watched(Words command, Watch watch, const std::optional<Job>& job, const Process& self,
                          void (*warn)(const Error&));

}  // namespace gpufence::container
