// What follows from one measurement and the one before it. No I/O.
#pragma once

#include "monitor/figures.h"

namespace gpufence::monitor {

// Sets `idle_since` and `uses` in `figures`, whose loads and processes are new.
void tally(const Node& node, const std::vector<Hold>& holds, const Figures& earlier, int64_t now,
           Figures& figures);

// Whether a waiter has no reason to expect the lease to end: it has long been idle, or its command has ended
// and what is left does not use the GPU.
bool is_stale(const Hold& lease, const Figures& figures, bool has_leader, int64_t now);

// One for each process among `trespassers`, continuing those of `earlier`.
std::vector<Trespass> tally_trespasses(const Node& node, const std::vector<GpuProcess>& trespassers,
                                       const std::vector<Hold>& holds, const std::vector<Trespass>& earlier,
                                       int64_t now);

}  // namespace gpufence::monitor
