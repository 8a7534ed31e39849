// What a request needs, and in which order requests are served. No I/O. The service and the cooperative
// waiters apply the same rules.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "node/node.h"

namespace gpufence {

// As Node::address_of gives them.
using Addresses = std::vector<std::string>;

struct Need {
  size_t count = 0;
  std::vector<Addresses> pools;  // all `count` come from one of these, the first for choice
  bool by_name = false;          // these very GPUs, even where a process without a lease is using one
  int64_t seconds = 0;           // the longest that it will keep them; 0 for no limit
  uint64_t memory = 0;           // of each, where it is content to share them; else 0
};

Need need_for_named(const Node& node, const std::vector<GpuRef>& gpus);
// Any `count` of `candidates`, which has at least that many. They are of one kind where that is possible,
// since a program uses one runtime, and CUDA cannot mix whole GPUs with MIG instances.
Need need_for_any(const Node& node, const std::vector<GpuRef>& candidates, size_t count);

// A user has at most one ticket in each round. Earlier turns are served first.
struct Turn {
  int64_t round = 0;
  bool is_repeat = false;  // within a round, those who have just had a turn come last
  int64_t arrival = 0;     // of the user in the queue

  // Whoever went ahead of another user as a newcomer stays ahead in later rounds, so that they alternate.
  bool operator<(const Turn& other) const {
    return std::tuple(round, is_repeat, is_repeat ? -arrival : arrival) <
           std::tuple(other.round, other.is_repeat, other.is_repeat ? -other.arrival : other.arrival);
  }
};

struct Queued {
  uid_t uid;
  Turn turn;
};

// `queue` is in order. `last_served` is whoever took the latest lease that is still held.
Turn next_turn(const std::vector<Queued>& queue, uid_t uid, std::optional<uid_t> last_served,
               bool any_is_free, int64_t now);

}  // namespace gpufence
