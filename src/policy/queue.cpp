#include "policy/queue.h"

#include <algorithm>

namespace gpufence {
namespace {

// The NUMA node that they fit most tightly, which keeps room for a larger request; failing that, the fewest
// nodes.
Addresses closest(const Addresses& usable, size_t count, const Supply& supply) {
  std::map<int, Addresses> by_node;
  for (const std::string& address : usable) {
    const auto known = supply.numa_node.find(address);
    by_node[known == supply.numa_node.end() ? -1 : known->second].push_back(address);
  }
  Addresses chosen;
  while (chosen.size() < count) {
    const size_t missing = count - chosen.size();
    const auto misfit = [&](const Addresses& group) {
      return group.size() >= missing ? std::pair(0, group.size()) : std::pair(1, missing - group.size());
    };
    const auto best = std::min_element(by_node.begin(), by_node.end(), [&](const auto& a, const auto& b) {
      return misfit(a.second) < misfit(b.second);
    });
    best->second.resize(std::min(missing, best->second.size()));
    chosen.insert(chosen.end(), best->second.begin(), best->second.end());
    by_node.erase(best);
  }
  Addresses in_order = usable;
  const std::set<std::string> kept(chosen.begin(), chosen.end());
  std::erase_if(in_order, [&](const std::string& address) { return !kept.contains(address); });
  return in_order;
}

Share share_of(const Need& need, const Supply& supply) {
  std::optional<Share> set_aside;
  for (Addresses pool : need.pools) {
    if (!need.by_name) std::erase_if(pool, [&](const std::string& a) { return supply.in_use.contains(a); });
    // No lease's end could meet this request, so setting GPUs aside for it would only leave them idle.
    if (pool.size() < need.count) continue;
    std::erase_if(pool, [&](const std::string& address) { return !supply.free.contains(address); });
    if (pool.size() >= need.count) return {closest(pool, need.count, supply), true};
    if (!set_aside) set_aside = Share{pool, false};
  }
  return set_aside.value_or(Share{});
}

}  // namespace

Need need_for_named(const Node& node, const std::vector<GpuRef>& gpus) {
  Addresses parts;
  for (std::string& address : node.addresses_of(node.smallest_parts(gpus))) {
    if (std::find(parts.begin(), parts.end(), address) == parts.end()) parts.push_back(std::move(address));
  }
  return {parts.size(), {parts}, true};
}

Need need_for_any(const Node& node, const std::vector<GpuRef>& candidates, size_t count) {
  Need need{count};
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm, Runtime::level_zero, Runtime::none}) {
    for (const bool instances : {false, true}) {
      Addresses pool;
      for (const GpuRef& ref : candidates) {
        if (node[ref.gpu].runtime == runtime && ref.mig.has_value() == instances)
          pool.push_back(node.address_of(ref));
      }
      if (pool.size() >= count) need.pools.push_back(std::move(pool));
    }
    if (!need.pools.empty()) return need;
  }
  need.pools.push_back(node.addresses_of(candidates));
  return need;
}

Turn next_turn(const std::vector<Queued>& queue, uid_t uid, std::optional<uid_t> last_served,
               bool any_is_free, int64_t now) {
  const auto own = std::find_if(queue.rbegin(), queue.rend(), [&](const Queued& q) { return q.uid == uid; });
  if (own != queue.rend()) return {own->turn.round + 1, true, own->turn.arrival};
  if (queue.empty()) return {0, last_served == uid, now};
  // Newcomers join the next round, or a stream of them could keep this one going for ever. They join this one
  // where a user would otherwise be served twice before them, and no GPU has been set aside for anyone yet.
  const int64_t round = queue.front().turn.round;
  const bool overtakes = !any_is_free && std::any_of(queue.begin(), queue.end(), [&](const Queued& q) {
    return q.turn.round == round && q.turn.is_repeat && q.uid == last_served;
  });
  return {round + (overtakes ? 0 : 1), last_served == uid, now};
}

Share take_share(const Need& need, Supply& supply) {
  if (supply.free.empty()) return {};
  Share share = share_of(need, supply);
  for (const std::string& address : share.gpus) supply.free.erase(address);
  return share;
}

}  // namespace gpufence
