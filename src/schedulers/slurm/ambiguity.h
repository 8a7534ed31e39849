// For lint and doctor: where Slurm's numbers mean other GPUs to an unfenced job than to gpufence.
#pragma once

#include <optional>

#include "base/finding.h"

namespace gpufence {

// About this node, by its own slurm.conf. Only a note where the plugin fences every job, so all read alike.
std::optional<Finding> find_ambiguous_numbers(bool has_plugin);

}  // namespace gpufence
