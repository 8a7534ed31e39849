#include "base/text.h"
#include "status/status.h"

namespace gpufence::status {
namespace {

bool is_within(const GpuRef& part, const GpuRef& ref) {
  return part.gpu == ref.gpu && (!ref.mig || part.mig == ref.mig);
}

Row row_of_holds(const Node& node, const GpuRef& ref, const std::vector<ShownHold>& holds) {
  Row row{.gpu = ref, .load = {ref}};
  for (const ShownHold& shown : holds) {
    const std::vector<GpuRef> parts = parts_at(node, shown.hold.gpus);
    if (std::none_of(parts.begin(), parts.end(), [&](const GpuRef& part) { return is_within(part, ref); }))
      continue;
    if (shown.hold.kind == kReservation) row.reservation = shown;
    if (shown.hold.kind == kDrain) row.drain = shown;
    if (monitor::is_run(shown.hold)) row.holds.push_back(shown);
  }
  return row;
}

}  // namespace

std::vector<Hold> plain_holds(const std::vector<ShownHold>& holds) {
  std::vector<Hold> plain;
  plain.reserve(holds.size());
  for (const ShownHold& shown : holds) plain.push_back(shown.hold);
  return plain;
}

std::vector<GpuRef> parts_at(const Node& node, const Addresses& addresses) {
  std::vector<GpuRef> refs;
  for (const std::string& address : addresses) {
    if (const auto ref = node.at_address(address)) refs.push_back(*ref);
  }
  return node.smallest_parts(refs);
}

std::vector<Row> judge(const Node& node, const std::vector<ShownHold>& holds, const monitor::Figures& figures,
                       const std::vector<HostIndex>& partly_seen) {
  const std::vector<Hold> plain = plain_holds(holds);
  std::vector<Row> rows;
  for (const GpuRef& gpu : node.whole_gpus()) {
    rows.push_back(row_of_holds(node, gpu, holds));
    for (const GpuRef& part : node.smallest_parts({gpu})) {
      if (part.mig) rows.push_back(row_of_holds(node, part, holds));
    }
  }
  for (Row& row : rows) {
    bool is_used = false;
    for (const monitor::GpuProcess& process : figures.processes) {
      if (!is_within(process.gpu, row.gpu)) continue;
      is_used = true;
      if (monitor::trespasses(node, process, plain)) row.trespassers.push_back({process});
    }
    for (const GpuLoad& load : figures.loads) {
      if (load.gpu == row.gpu) row.load = load;
    }
    const bool is_hidden = contains(partly_seen, row.gpu.gpu);
    row.is_unseen = is_hidden && !node[row.gpu.gpu].reachable;
    row.is_idle =
        !row.holds.empty() && (row.load.busy_percent ? row.load.busy_percent == 0U : !is_used && !is_hidden);
    const auto idle = figures.idle_since.find(node.address_of(row.gpu));
    if (row.is_idle && idle != figures.idle_since.end())
      row.idle_since = std::max(idle->second, row.holds.front().hold.since);
  }
  return rows;
}

}  // namespace gpufence::status
