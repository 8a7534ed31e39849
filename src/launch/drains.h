// GPUs that root has taken out of use. They keep their indices, and no new run gets them.
#pragma once

#include "holds/hold.h"
#include "node/node.h"

namespace gpufence {

// The id of the drain of the GPU or instance at this address.
std::string drain_id(std::string address);

// Those that are in force. Needs no service.
std::vector<Hold> read_drains();

// Says that it is drained, and why, if `ref` or a part of it is.
std::optional<Error> drain_of(const Node& node, const GpuRef& ref, const std::vector<Hold>& drains);

// Takes the drained out of GPUs to choose `count` among, and fails if that leaves too few. With no count, all
// are wanted.
Result<void> leave_out_drained(const Node& node, std::vector<GpuRef>& gpus, std::optional<size_t> count);

}  // namespace gpufence
