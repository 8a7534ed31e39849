// Choosing the GPUs for a reservation. No I/O and no clock.
#pragma once

#include "holds/hold.h"
#include "policy/queue.h"

namespace gpufence {

// Whether a lease or a job of someone else's may still have one of the wanted GPUs when the reservation
// begins.
bool is_in_the_way(const Hold& run, const Hold& wanted);

// GPUs that nobody has booked for the time of `wanted`, if possible with no run in the way. None where too
// few are.
std::optional<Addresses> choose_for_booking(const Need& need, const Hold& wanted,
                                            const std::vector<Hold>& booked, const std::vector<Hold>& runs);

// The earliest start, from that of `wanted` on, at which enough are free for as long.
int64_t next_free_time(const Need& need, Hold wanted, const std::vector<Hold>& booked);

}  // namespace gpufence
