// The configuration of PBS's cgroups hook (pbs_cgroups.json or .CF), as far as it concerns devices.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"

namespace gpufence {

// What one entry of `allow` grants.
struct PbsDeviceRule {
  std::string device;  // for [path, access]: the path, without "/dev/". Empty for a kernel rule.
  char type = 0;       // for a kernel rule: 'a', 'b' or 'c'
  std::string major;   // for a kernel rule: digits or "*"
  std::string minor;   // digits or "*"; empty for the minor that `device` has
  bool reads = false;
  bool writes = false;
};

struct PbsAllowEntry {
  int line = 0;
  std::string json;                   // on one line
  std::optional<PbsDeviceRule> rule;  // nothing where the entry is malformed
};

struct PbsHookConfig {
  std::string path;
  std::optional<Fault> fault;      // with one, the rest is not filled in
  std::vector<Fault> more_faults;  // other kinds of damage, on other lines
  bool discovers_gpus = true;
  // On at least some hosts: "host in: ..." and include_hosts count. False where the whole hook is off.
  bool devices_enabled = false;
  int enabled_line = 0;  // of the "enabled" that decides it; 0 where there is none
  std::vector<PbsAllowEntry> allow;
};

PbsHookConfig read_pbs_hook_config(const std::string& path, Sources& sources);

// Where this node may keep that file, in the order in which the hook looks. From PBS_CONF_FILE or
// /etc/pbs.conf; empty where there is neither. The folders are usually root's alone.
std::vector<std::string> pbs_hook_config_paths();

}  // namespace gpufence
