// The Container Device Interface: which device nodes each name such as nvidia.com/gpu=0 stands for. No I/O.
#pragma once

#include "container/invocation.h"
#include "node/node.h"

namespace gpufence::container {

struct CdiDevice {
  std::string name;     // "nvidia.com/gpu=0"
  std::string version;  // of its specification
  Words nodes;          // host paths, with those that all of the specification's devices get
};

// A specification in YAML or JSON. No devices where it is neither, repeats a key or merges mappings.
std::vector<CdiDevice> parse_cdi(std::string_view content);

// Whether a value of --device is such a name rather than a path.
bool is_cdi_name(std::string_view value);

// The GPUs and MIG instances that a device opens, wholly or in part.
std::vector<GpuRef> gpus_of(const Node& node, const CdiDevice& device);

// The name that gives `ref` and no other GPU. It goes by device nodes, since a name that was written at an
// earlier boot may now stand for another GPU.
std::optional<std::string> cdi_name_of(const Node& node, const GpuRef& ref,
                                       const std::vector<CdiDevice>& devices);

}  // namespace gpufence::container
