// What a machine has left to give.
#pragma once

#include "holds/hold.h"
#include "policy/queue.h"

namespace gpufence {

// Every GPU and MIG instance that no established hold has. Those of a scheduler's job also count as in use,
// since no lease's end will free them.
Supply supply_of(const Node& node, const std::vector<Hold>& holds);

}  // namespace gpufence
