#include "schedulers/numbering.h"

#include "base/text.h"

namespace gpufence {
namespace {

using Refs = std::vector<GpuRef>;

Refs numbered_gpus(const Node& node) {
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm}) {
    Refs refs = node.whole_gpus();
    std::erase_if(
        refs, [&](const GpuRef& ref) { return node[ref.gpu].runtime != runtime || node[ref.gpu].excluded; });
    if (!refs.empty()) return refs;
  }
  return {};
}

Refs reachable_numbered_gpus(const Node& node) {
  Refs refs = numbered_gpus(node);
  std::erase_if(refs, [&](const GpuRef& ref) { return !node.reaches(ref); });
  return refs;
}

Result<Refs> pick(const Refs& all, const Positions& positions, std::string_view whose) {
  Refs refs;
  for (const SchedulerPosition position : positions) {
    if (value_of(position) >= all.size()) {
      return fail("there is no GPU {}: {} {}", value_of(position), whose, counted(all.size(), "GPU"))
          .with_code(kNoSuchGpu);
    }
    refs.push_back(all[value_of(position)]);
  }
  return refs;
}

}  // namespace

Result<Positions> parse_positions(std::string_view list) {
  constexpr unsigned kLastPosition = 1023;
  Positions positions;
  if (trim(list).empty() || trim(list) == "-1") return positions;
  for (const std::string_view piece : split(list, ',')) {
    const std::string_view item = trim(piece);
    const auto ends = cut(item, '-').value_or(std::pair{item, item});
    const auto first = parse_number<unsigned>(ends.first);
    const auto last = parse_number<unsigned>(ends.second);
    if (!first || !last || *first > *last || *last > kLastPosition)
      return fail("'{}' is not the number of a GPU", item);
    for (unsigned number = *first; number <= *last; ++number) {
      if (!contains(positions, SchedulerPosition{number})) positions.push_back(SchedulerPosition{number});
    }
  }
  return positions;
}

Result<Refs> counting_all(const Node& node, const Positions& positions) {
  return pick(numbered_gpus(node), positions, "this node has");
}

Result<Refs> counting_reachable(const Node& node, const Positions& positions) {
  return pick(reachable_numbered_gpus(node), positions, "this process can reach");
}

Result<Refs> counting_all_or_minors(const Node& node, const Positions& positions) {
  Result<Refs> by_index = counting_all(node, positions);
  const Refs open = reachable_numbered_gpus(node);
  if (by_index && common_gpus(open, *by_index) == open) return by_index;
  Refs by_minor;
  for (const SchedulerPosition position : positions) {
    for (const GpuRef& ref : numbered_gpus(node)) {
      if (node[ref.gpu].nvidia_minor == NvidiaMinor{value_of(position)}) by_minor.push_back(ref);
    }
  }
  const bool fits =
      !open.empty() && by_minor.size() == positions.size() && common_gpus(open, by_minor) == open;
  return fits ? Result<Refs>(by_minor) : by_index;
}

}  // namespace gpufence
