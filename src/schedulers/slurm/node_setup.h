// How slurmd on one node numbers its GPUs, worked out from slurm.conf and the files beside it.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "schedulers/slurm/gres_conf.h"

namespace gpufence {

struct SlurmNodeSetup {
  // The device files of each GPU in slurmd's list for this node, in slurmd's order: element i is Slurm's GPU
  // i. Empty when AutoDetect alone decides.
  std::vector<std::vector<std::string>> gpu_files;
  std::string autodetect;           // lower case ("nvml", "nvidia", "rsmi", "oneapi"...), empty when off
  bool constrains_devices = false;  // ConstrainDevices=yes with task/cgroup in force
  bool assigns_gpus = false;        // GresTypes has gpu
  // Where AutoDetect alone decides: how many of each type slurmd takes of those it finds, by file name. Empty
  // where that is not known.
  std::vector<GpuCount> detected_counts;
  // What `gpu_files` is for a slurmd that lacks the plugin for `autodetect`, and so ignores it.
  std::vector<std::vector<std::string>> undetected_files;
  bool links_instances = false;  // as releases before 23.02.7 do; left to with_working_autodetect
  std::string plugin_dir;        // PluginDir: folders with colons between them, or empty
  bool masks_by_uuid = false;    // Flags=env_uuid, with which Slurm's masks hold no numbers
};

// `node_names`: what this node may be called (SLURMD_NODENAME, else its host names); the first that
// slurm.conf knows as NodeName or NodeHostname is used. As in slurmd, "localhost" is the last resort.
//
// With both `autodetect` and `gpu_files`, the GPUs are in order of file name. slurmd then sorts them once
// more by the links that the driver reports, which no file shows, and the caller must apply that.
Result<SlurmNodeSetup> read_slurm_node_setup(const std::string& slurm_conf_path,
                                             const std::vector<std::string>& node_names);

}  // namespace gpufence
