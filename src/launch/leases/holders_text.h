// Who holds what, in words, for someone who has to wait.
#pragma once

#include "holds/ledger.h"
#include "launch/leases/activity.h"
#include "launch/leases/board.h"

namespace gpufence {

// As Node::describe. An address that the node does not have stays as it is.
std::string describe_addresses(const Node& node, const Addresses& addresses);

// A line for each lease, and for each process that uses a GPU without one; a long list is cut short.
std::vector<std::string> describe_holders(const Node& node, const Board& board, const std::vector<Hold>& jobs,
                                          const std::vector<GpuUser>& intruders);

}  // namespace gpufence
