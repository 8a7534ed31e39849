#include "schedulers/allocate.h"

#include "base/text.h"
#include "fence/usable.h"
#include "holds/calendar.h"
#include "node/health.h"
#include "policy/supply.h"
#include "process/process.h"

namespace gpufence {

Result<std::vector<GpuRef>> allocate_gpus(const Site& site, size_t count, std::string_view title) {
  Node node = site.node;
  mark_faults(node, find_lost_gpus(node, node.whole_gpus()));
  Ledger::Listing listing = TRY(site.ledger.list());
  if (!listing.damaged.empty())
    return Error(listing.damaged.front()).context("cannot tell which GPUs are free");
  std::vector<GpuRef> usable = reachable_gpus(node);
  std::erase_if(usable, [&](const GpuRef& ref) {
    return node[ref.gpu].runtime == Runtime::none || !node[ref.gpu].problem.empty();
  });

  // A drained GPU is in the ledger only while the service runs.
  const Ledger::Listing drains = TRY(read_calendar(kDrain, site.lasting));
  std::vector<GpuRef> free;
  for (const bool spares_leases : {true, false}) {
    if (!spares_leases) std::erase_if(listing.holds, [](const Hold& hold) { return !hold.is_schedulers(); });
    Supply supply = supply_of(node, listing.holds);
    for (const Hold& drain : drains.holds) supply.add(drain);
    free = usable;
    std::erase_if(free, [&](const GpuRef& ref) { return !supply.parts[node.address_of(ref)].is_free(); });
    if (free.size() >= count) return gpus_at(node, share_of(need_for_any(node, free, count), 0, supply).gpus);
  }
  std::vector<std::string> holders;
  for (const Hold& hold : listing.holds) {
    if (!hold.gpus.empty()) holders.push_back(hold.job);
  }
  return fail("{} gave the job {} on {}, where {} of {} are free", title, counted(count, "GPU"), host_name(),
              free.size(), usable.size())
      .hint(holders.empty() ? "no other job holds one" : "the others are held by: " + join(holders, ", "))
      .with_code(EBUSY);
}

}  // namespace gpufence
