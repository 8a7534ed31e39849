// The variables that choose GPUs, read as each vendor's runtime reads them. No I/O.
#pragma once

#include <functional>

#include "node/node.h"

namespace gpufence {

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

// What one runtime will offer a process.
struct RuntimeView {
  Runtime runtime;
  std::vector<Mask> masks;   // those that are set, in the order in which they apply
  std::vector<GpuRef> gpus;  // by their index inside; with no mask, all that the process can reach

  bool is_known() const { return masks.empty() || masks.back().stop != Mask::Stop::unknown; }
};

// The value of one of the process's variables.
using VariableLookup = std::function<std::optional<std::string>(std::string_view name)>;

// `counted` holds whole GPUs. An index names the first reachable instance of one that is cut up.
Mask read_mask(const Node& node, std::string name, std::string value, std::vector<GpuRef> counted);

// For a process that can reach what `node` marks reachable. HIP falls back on CUDA's mask, but with
// `beside_cuda` that one was written for NVIDIA's GPUs and is not read for AMD's.
RuntimeView runtime_view(const Node& node, Runtime runtime, const VariableLookup& variable, bool beside_cuda);

}  // namespace gpufence
