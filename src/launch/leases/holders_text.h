// Who holds what, in words, for someone who has to wait.
#pragma once

#include "launch/leases/activity.h"
#include "launch/leases/board.h"

namespace gpufence {

// As Node::describe. An address that the node does not have stays as it is.
std::string describe_addresses(const Node& node, const Addresses& addresses);

// The command as ps shows it to the caller at this moment, in the service's queue and the cooperative one
// alike. Empty where it has ended or /proc hides it.
std::string shown_command(const Hold& lease);
std::string shown_command(const Ticket& ticket);

// A line for each of the board's leases and of root's `holds`, and for each process that uses a GPU without a
// hold. A long list is cut short.
std::vector<std::string> describe_holders(const Node& node, const Board& board,
                                          const std::vector<Hold>& holds,
                                          const std::vector<GpuUser>& intruders);

}  // namespace gpufence
