// The queue's rules: in which order requests are served, and with which GPUs. No I/O.
// There is no arbiter. Every waiter applies these rules to the same tickets, and takes its own share.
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

struct Supply {
  std::set<std::string> free;            // not leased
  std::set<std::string> in_use;          // of those, the ones that a process is using all the same
  std::map<std::string, int> numa_node;  // where it is known
};

struct Share {
  Addresses gpus;
  bool is_enough = false;  // otherwise they are set aside, so that a large request is not starved
};

// Takes the share of the next request in the queue out of `supply`.
Share take_share(const Need& need, Supply& supply);

}  // namespace gpufence
