// What AutoDetect comes to on one node. That depends on the GPUs, and on the plugins that Slurm was built
// with.
#pragma once

#include "node/node.h"
#include "schedulers/slurm/node_setup.h"

namespace gpufence {

// Whether one of Slurm's GPU plugins, such as "nvml", finds the GPUs of `runtime`.
bool is_detected_by(std::string_view plugin, Runtime runtime);

// Leaves in `autodetect` the one plugin that slurmd uses, or none. Without a PluginDir, Slurm's plugins are
// looked for under the prefix of the squeue in `search_path`.
SlurmNodeSetup with_working_autodetect(SlurmNodeSetup setup, const Node& node, std::string_view search_path);

}  // namespace gpufence
