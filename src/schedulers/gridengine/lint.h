// The rules about Grid Engine's configuration, which lint reads from files and doctor asks qconf for.
#pragma once

#include "base/finding.h"
#include "schedulers/gridengine/cluster.h"

namespace gpufence::gridengine {

// Either table is empty where it was not read.
struct Cluster {
  Table settings, attributes;
  GpuResources resources;

  // The row of shepherd_cmd, if that is gpufence's.
  const Row* our_hook() const;
};

std::vector<Finding> check_cluster(const Cluster& cluster);

}  // namespace gpufence::gridengine
