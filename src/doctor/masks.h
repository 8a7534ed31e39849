// The variables that choose GPUs, read as each vendor's runtime reads them. No I/O.
#pragma once

#include "doctor/facts.h"

namespace gpufence::doctor {

struct Mask {
  // A runtime keeps the entries before the first one that it cannot use.
  enum class Stop { at_end, malformed, repeated, out_of_range, unknown };

  std::string name, value;
  std::vector<GpuRef> counted;  // what its indices count, in order
  std::vector<GpuRef> named;
  Stop stop = Stop::at_end;
  std::string entry;  // the one that stopped it
  std::string doubt;  // with `unknown`: why there is no telling what it names
};

// What one runtime will offer the process.
struct RuntimeView {
  Runtime runtime;
  std::vector<Mask> masks;   // those that are set, in the order in which they apply
  std::vector<GpuRef> gpus;  // by their index inside

  bool is_known() const { return masks.empty() || masks.back().stop != Mask::Stop::unknown; }
};

// `counted` holds whole GPUs. An index names the first reachable instance of one that is cut up.
Mask read_mask(const Node& node, std::string name, std::string value, std::vector<GpuRef> counted);

// For the runtimes of the granted GPUs; where there are none, for those of the node.
std::vector<RuntimeView> runtime_views(const Facts& facts);

}  // namespace gpufence::doctor
