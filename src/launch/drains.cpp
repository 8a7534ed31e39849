#include "launch/drains.h"

#include <algorithm>
#include <cctype>

#include "holds/calendar.h"

namespace gpufence {

std::string drain_id(std::string address) {
  std::replace_if(
      address.begin(), address.end(),
      [](char c) { return isalnum(static_cast<unsigned char>(c)) == 0 && c != '.'; }, '_');
  return address;
}

std::vector<Hold> read_drains() {
  return read_calendar(kDrain).value_or({}).holds;
}

std::optional<Error> drain_of(const Node& node, const GpuRef& ref, const std::vector<Hold>& drains) {
  for (const Hold& drain : drains) {
    if (common_gpus({ref}, gpus_at(node, drain.gpus).value_or({})).empty()) continue;
    return fail("GPU {} is drained{}{}", node.describe(ref), drain.name.empty() ? "" : ": ", drain.name);
  }
  return std::nullopt;
}

Result<void> leave_out_drained(const Node& node, std::vector<GpuRef>& gpus, std::optional<size_t> count) {
  const std::vector<Hold> drains = read_drains();
  if (drains.empty()) return {};
  std::vector<GpuRef> left = node.smallest_parts(gpus);
  std::vector<std::string> reasons;
  std::erase_if(left, [&](const GpuRef& ref) {
    const std::optional<Error> drained = drain_of(node, ref, drains);
    if (drained) reasons.push_back(drained->message);
    return drained.has_value();
  });
  if (reasons.empty()) return {};
  if (count && left.size() >= *count) {
    gpus = std::move(left);
    return {};
  }
  return Error{reasons.front(), {reasons.begin() + 1, reasons.end()}}.hint(
      count ? text("that leaves {}, until root runs 'gpufence resume'", left.size())
            : "root can bring it back with 'gpufence resume'");
}

}  // namespace gpufence
