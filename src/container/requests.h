// The ways in which a runtime's own options ask for GPUs. No I/O but through Host.
#pragma once

#include "container/host.h"
#include "plan/plan.h"
#include "schedulers/jobs.h"

namespace gpufence::container {

// Takes --gpus, CDI names of GPUs and NVIDIA_VISIBLE_DEVICES out of the options, and returns the part of the
// grant that they ask for: all of it where they say "all", or nothing. More than the grant is an error.
// A mask that the options merely copy from the caller's environment goes too: it counts the host's GPUs.
Result<std::vector<GpuRef>> take_gpu_requests(Invocation& invocation, const Node& node, const Grant& grant,
                                              const Host& host);

// Fails if an option would hand the container a device node that `plan` closes. With `stays_fenced` the
// container cannot open it whatever it is handed, so only an option that names the node is an error.
Result<void> refuse_other_gpus(const Invocation& invocation, const Node& node, const Grant& grant,
                               const Plan& plan, const Host& host, bool stays_fenced);

// The host's path in a value of --device, --volume, --bind or --mount, or in each of several.
Words sources_of(const Flag& flag);

}  // namespace gpufence::container
