// A Flux job's resource set, R, which says what the job has on each broker rank.
#pragma once

#include "schedulers/numbering.h"

namespace gpufence {

// Flux begins an id with a letter that is not ASCII, and takes "f" for it. None for what is no id.
std::optional<std::string> plain_flux_id(std::string_view id);

// The ids of the GPUs that R gives on that rank.
Result<Positions> parse_flux_resources(std::string_view resources, unsigned rank);

struct FluxInstance {
  std::string program;     // the flux command
  std::string uri;         // of this node's broker; empty for the system instance
  bool is_parent = false;  // means the instance in which that one is a job

  Result<Positions> gpus_of(const std::string& job_id) const;
};

}  // namespace gpufence
