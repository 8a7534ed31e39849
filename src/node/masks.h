// The variables that choose GPUs, read as each vendor's runtime reads them. No I/O.
#pragma once

#include <functional>

#include "node/node.h"

namespace gpufence {

struct Mask {
  // A runtime keeps the entries before the first one that it cannot use. CUDA can use some malformed ones: it
  // reads "0-3" as 0, and goes on.
  enum class Stop { at_end, malformed, repeated, out_of_range, unknown };

  std::string name, value;
  std::vector<GpuRef> counted;  // what its indices count, in order
  std::vector<GpuRef> named;
  Stop stop = Stop::at_end;
  std::string entry;  // the one that stopped it
  std::string doubt;  // with `unknown`: why there is no telling what it names
};

// For a malformed mask: what its entry is, as in "neither an index nor a UUID".
const char* flaw_of_entry(const Mask& mask);

// What one runtime will offer a process.
struct RuntimeView {
  Runtime runtime;
  std::vector<Mask>
      masks;  // those that are set, in the order in which they apply, up to one that is at fault
  std::vector<GpuRef> gpus;  // by their index inside; with no mask, all that the process can reach

  bool is_known() const { return masks.empty() || masks.back().stop != Mask::Stop::unknown; }
};

// The value of one of the process's variables.
using VariableLookup = std::function<std::optional<std::string>(std::string_view name)>;

// The order in which a runtime counts GPUs. For CUDA and Level Zero it is PCI order, once they are told so.
bool counts_before(const Node& node, HostIndex a, HostIndex b);

// How many indices of ZE_AFFINITY_MASK an Intel GPU takes up: one for each tile, unless the process has asked
// for whole cards.
size_t level_zero_width(const Gpu& gpu, const VariableLookup& variable);

inline constexpr const char* kMpsFolderVariable = "CUDA_MPS_PIPE_DIRECTORY";
// Where CUDA looks for an MPS daemon. Behind one, an index counts the daemon's GPUs, not the process's.
std::string mps_socket(const VariableLookup& variable);

// `counted` holds whole GPUs. An index names the first reachable instance of one that is cut up.
Mask read_mask(const Node& node, std::string name, std::string value, std::vector<GpuRef> counted);

// For a process that can reach what `node` marks reachable. HIP falls back on CUDA's mask, but with
// `beside_cuda` that one was written for NVIDIA's GPUs and is not read for AMD's.
RuntimeView runtime_view(const Node& node, Runtime runtime, const VariableLookup& variable, bool beside_cuda);

}  // namespace gpufence
