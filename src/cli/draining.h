// What `drain` and `resume` share.
#pragma once

#include "cli/command.h"
#include "node/node.h"

namespace gpufence::cli {

struct Draining {
  Node node;
  std::vector<GpuRef> gpus;
};

// Fails for anyone but root.
Result<Draining> gpus_to_drain(std::string_view command, const Arguments& arguments);

// Returns once the guard has followed the change, if the service runs.
void tell_service_of_drains();

}  // namespace gpufence::cli
