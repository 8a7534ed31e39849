#include "policy/supply.h"

#include "base/text.h"

namespace gpufence {
namespace {

// The NUMA node that they fit most tightly, which keeps room for a larger request; failing that, the fewest
// nodes.
Addresses closest(const Addresses& usable, size_t count, const Supply& supply) {
  std::map<int, Addresses> by_node;
  for (const std::string& address : usable) by_node[supply.parts.at(address).numa_node].push_back(address);
  Addresses chosen;
  while (chosen.size() < count && !by_node.empty()) {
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
  return chosen;
}

int64_t end_of(const Need& need, int64_t now) {
  return need.seconds != 0 ? now + need.seconds : kUnknownTime;
}

// In order of preference.
enum class Booked { by_owner, not_in_the_way, in_the_way_later, in_the_way };

Booked how_booked(const std::string& address, const Need& need, uid_t uid, const Supply& supply) {
  bool is_own = false;
  Booked worst = Booked::not_in_the_way;
  for (const Hold& booking : supply.reservations) {
    if (booking.until <= supply.now || booking.since >= end_of(need, supply.now) ||
        !contains(booking.gpus, address))
      continue;
    is_own = is_own || (booking.uid == uid && booking.since <= supply.now);
    const bool is_soon = booking.since < supply.now + kBookingHorizonS;
    if (booking.uid != uid) worst = std::max(worst, is_soon ? Booked::in_the_way : Booked::in_the_way_later);
  }
  return is_own && worst != Booked::in_the_way ? Booked::by_owner : worst;
}

// A user's runs have at most that many GPUs, and take one outside their reservations only if those count too.
bool passes_limit(const Addresses& gpus, const Need& need, uid_t uid, const Supply& supply) {
  if (!supply.gpus_per_user || uid == 0) return false;
  size_t leased = 0, had = 0;
  bool is_more = false;
  for (const auto& [address, part] : supply.parts) {
    const bool is_reserved = how_booked(address, need, uid, supply) == Booked::by_owner;
    const bool is_new = contains(gpus, address) && !part.users.contains(uid);
    leased += is_new || part.users.contains(uid) ? 1 : 0;
    had += is_new || part.users.contains(uid) || is_reserved ? 1 : 0;
    is_more = is_more || (is_new && !is_reserved);
  }
  return (is_more ? had : leased) > *supply.gpus_per_user;
}

Share share_from(const Addresses& pool, const Need& need, uid_t uid, const Supply& supply) {
  // Those that it could have now, the best first: a share goes where least room is left. And when others come
  // free.
  std::map<std::pair<Booked, uint64_t>, Addresses> ready;
  std::multimap<int64_t, std::string> coming;
  for (const std::string& address : pool) {
    const auto found = supply.parts.find(address);
    if (found == supply.parts.end()) continue;
    const Supply::Part& part = found->second;
    const Booked booked = how_booked(address, need, uid, supply);
    const bool fits_gap = part.aside_until == 0 ||
                          (part.aside_until != kUnknownTime && end_of(need, supply.now) <= part.aside_until);
    if (booked == Booked::in_the_way || (part.is_in_use && !need.by_name) || !fits_gap) continue;
    const bool has_room = need.memory != 0 && part.room >= need.memory;
    const bool is_ready =
        part.is_leased ? has_room : !part.is_stuck && (part.room == 0 || need.memory == 0 || has_room);
    if (is_ready) ready[{booked, part.is_leased ? part.room : UINT64_MAX}].push_back(address);
    if (is_ready || (part.is_leased && !part.is_stuck))
      coming.emplace(is_ready ? supply.now : part.free_at, address);
  }
  Share share;
  for (const auto& [rank, group] : ready) {
    const Addresses more = closest(group, need.count - share.gpus.size(), supply);
    share.gpus.insert(share.gpus.end(), more.begin(), more.end());
  }
  share.is_enough = share.gpus.size() == need.count;
  // Where no lease's end could meet the request, setting GPUs aside for it would only leave them idle.
  if (coming.size() < need.count) return {};
  if (!share.is_enough) share.gpus.clear();
  for (auto next = coming.begin(); share.gpus.size() < need.count; ++next) {
    share.gpus.push_back(next->second);
    share.start = std::max<int64_t>(next->first, 1);
  }
  Addresses in_order = pool;
  std::erase_if(in_order, [&](const std::string& address) { return !contains(share.gpus, address); });
  share.gpus = std::move(in_order);
  return passes_limit(share.gpus, need, uid, supply) ? Share{.is_at_limit = true} : share;
}

}  // namespace

void Supply::add(const Hold& hold, bool is_stale) {
  for (auto& [address, part] : parts) {
    const auto covers = [&, &inner = address](const std::string& held) {
      return inner == held || inner.starts_with(held + "/");
    };
    if (hold.kind == kReservation || std::none_of(hold.gpus.begin(), hold.gpus.end(), covers)) continue;
    part.room = hold.memory != 0 && part.room > hold.memory ? part.room - hold.memory : 0;
    part.is_stuck = part.is_stuck || is_stale || hold.kind != kLease;
    if (hold.kind != kLease) continue;
    part.is_leased = true;
    part.free_at = std::max(part.free_at, hold.until != 0 ? hold.until : kUnknownTime);
    part.users.insert(hold.uid);
  }
}

bool Supply::has_free() const {
  return std::any_of(parts.begin(), parts.end(), [](const auto& entry) {
    const Part& part = entry.second;
    return part.aside_until != kUnknownTime && (part.room > 0 || part.is_free());
  });
}

Supply supply_of(const Node& node, const std::vector<Hold>& holds, const std::vector<std::string>& stale,
                 const std::map<std::string, uint64_t>& memory_size) {
  Supply supply;
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus())) {
    const auto size = memory_size.find(node.address_of(ref));
    supply.parts[node.address_of(ref)] = {.room = size != memory_size.end() ? size->second : 0,
                                          .numa_node = node[ref.gpu].numa_node.value_or(-1)};
  }
  for (const Hold& hold : holds) {
    if (hold.is_established()) supply.add(hold, contains(stale, hold.id));
  }
  return supply;
}

Share share_of(const Need& need, uid_t uid, const Supply& supply) {
  Share best;
  for (const Addresses& pool : supply.at_limit.contains(uid) ? std::vector<Addresses>() : need.pools) {
    Share share = share_from(pool, need, uid, supply);
    if (share.is_enough) return share;
    if (best.gpus.empty() && !best.is_at_limit) best = std::move(share);
  }
  return best;
}

void take(const Share& share, const Need& need, uid_t uid, Supply& supply) {
  if (share.is_at_limit) supply.at_limit.insert(uid);
  if (share.is_enough)
    return supply.add({.kind = kLease,
                       .uid = uid,
                       .gpus = share.gpus,
                       .until = need.seconds != 0 ? supply.now + need.seconds : 0,
                       .memory = need.memory});
  for (const std::string& address : share.gpus) {
    int64_t& until = supply.parts[address].aside_until;
    until = until == 0 ? share.start : std::min(until, share.start);
  }
}

}  // namespace gpufence
