// What Slurm's files say, as the rules need it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"
#include "schedulers/slurm/gres_conf.h"
#include "schedulers/slurm/lint/files.h"

namespace gpufence::lint {

struct Setting {
  std::optional<std::string> value;
  Place place;  // line 0 of the main file where it is not set
};

// The settings that have a line to themselves, in one file and its includes.
struct SlurmSettings {
  std::string path;
  std::map<std::string, Setting> by_lower_key;

  Setting get(std::string_view key) const;
};

// A NodeName line of slurm.conf that has GPUs.
struct GpuNodes {
  Place place;
  std::string names;
  std::vector<GpuCount> gpus;
};

struct DeviceLine : GresLine {
  std::vector<std::string> paths;  // `files`, expanded
  std::string node_without_gres;   // one of its nodes that slurm.conf gives no GPU; usually empty

  size_t gpu_count() const { return multiple_files ? 1 : paths.size(); }
};

// Nodes of one NodeName line to which the same lines of gres.conf apply. A rule looks at each group once,
// which keeps its cost in proportion to the files and not to nodes times lines.
struct NodeGroup {
  const GpuNodes* nodes = nullptr;
  std::string first_name;
  size_t size = 0;
  std::vector<const DeviceLine*> lines;  // the Name=gpu lines, in the order of the file
  std::string autodetect;                // as written; empty when off

  // "n1", "n1 (and 3 more nodes)".
  std::string label() const;
};

// Never copied, because the groups point into it.
struct SlurmFacts {
  SlurmFacts() = default;
  SlurmFacts(SlurmFacts&&) = default;
  SlurmFacts& operator=(SlurmFacts&&) = default;
  ~SlurmFacts() = default;

  SlurmSettings slurm;
  std::vector<GpuNodes> nodes;
  // These two are empty where their file has a fault, as are `lines` and `groups` with `gres`.
  std::optional<SlurmSettings> cgroup;
  std::optional<SlurmSettings> gres;
  std::vector<DeviceLine> lines;
  std::vector<NodeGroup> groups;
  bool has_adapter = false;             // spank_gpufence.so is in plugstack.conf
  std::optional<Place> user_namespace;  // where namespace.yaml asks for one
};

// Reads the Slurm files of `site` and those beside them. Nothing where slurm.conf is absent or has a fault.
std::optional<SlurmFacts> collect_slurm_facts(const SiteFiles& site, Sources& sources,
                                              std::vector<Fault>& faults);

}  // namespace gpufence::lint
