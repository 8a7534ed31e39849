#include "holds/guard_table.h"

#include <endian.h>

#include "base/text.h"

namespace gpufence {
namespace {

// Calls `add` with the start and the number of free bits of each aligned block that makes up a range.
template <typename Add>
void for_each_block(uint64_t first, uint64_t last, const Add& add) {
  while (first <= last) {
    uint32_t free_bits = 0;
    while (free_bits < 32 && first % (2ULL << free_bits) == 0 && first + (2ULL << free_bits) - 1 <= last)
      ++free_bits;
    add(first, free_bits);
    first += 1ULL << free_bits;
  }
}

class Builder {
 public:
  explicit Builder(const Node& node) : node_(node) {}

  void close(uint32_t major_number, uint32_t first, uint32_t last) {
    for_each_block(first, last, [&](uint64_t start, uint32_t free_bits) {
      table.entries[{GuardKey::kDeviceBits - free_bits, htobe32(major_number),
                     htobe32(static_cast<uint32_t>(start))}] = 0;
    });
  }

  void close(const GpuRef& ref) {
    for (const DeviceNode& device : nodes_of(ref))
      close(device.number.major_number, device.number.minor_number, device.number.minor_number);
    // An instance's parent is closed with it, which keeps others from its siblings too unless they hold one.
    const std::string address = node_.address_of({ref.gpu});
    if (!contains(table.closed, address)) table.closed.push_back(address);
  }

  // No GPU means every GPU.
  void open(const std::optional<GpuRef>& ref, GuardKey::Kind kind, uint64_t first, uint64_t last,
            uint32_t value = 1) {
    for (const DeviceNode& device : ref ? nodes_of(*ref) : std::vector<DeviceNode>(1)) {
      for_each_block(first, last, [&](uint64_t start, uint32_t free_bits) {
        table.entries[{GuardKey::kAllBits - free_bits, htobe32(device.number.major_number),
                       htobe32(device.number.minor_number), htobe32(kind), htobe64(start)}] = value;
      });
    }
  }

  void add(const Hold& hold, const GpuRef& ref) {
    close(ref);
    open(ref, GuardKey::user, hold.uid, hold.uid);
    for (const uint64_t id : hold.cgroup_ids) open(ref, GuardKey::cgroup, id, id);
  }

  void add(const Pass& pass, bool tells_processes) {
    const std::optional<GpuRef> ref = node_.at_address(pass.gpu);
    if (!ref && !pass.gpu.empty()) return;
    if (pass.kind == Pass::Kind::users) open(ref, GuardKey::user, pass.first, pass.last);
    if (pass.kind == Pass::Kind::subordinates)
      open({}, GuardKey::subordinate, pass.first, pass.last, pass.uid);
    if (pass.kind == Pass::Kind::cgroup) open(ref, GuardKey::cgroup, pass.first, pass.first);
    if (pass.kind != Pass::Kind::process) return;
    const uint64_t who = tells_processes ? pass.first : pass.uid;
    open(ref, tells_processes ? GuardKey::process : GuardKey::user, who, who);
  }

  GuardTable table;

 private:
  // With an instance go its parent's graphics nodes, which a holder of the whole GPU has.
  std::vector<DeviceNode> nodes_of(const GpuRef& ref) const {
    std::vector<DeviceNode> nodes = node_.nodes_of(ref);
    nodes.insert(nodes.end(), node_[ref.gpu].nodes.begin(), node_[ref.gpu].nodes.end());
    return nodes;
  }

  const Node& node_;
};

}  // namespace

GuardTable make_guard_table(const Node& node, const Config& config, const std::vector<Hold>& holds,
                            const Observed& observed, bool tells_processes) {
  if (!wants_guard(config) || !observed.why_no_guard.empty()) return {};
  Builder builder(node);
  if (config.guard == Guard::all) {
    builder.close(kNvidiaMajor, 0, kLastNvidiaGpuMinor);  // also before the driver has loaded
    for (const GpuRef& ref : node.whole_gpus()) builder.close(ref);
  }

  // A scheduler's hold wins: a lease or a reservation of the same GPU then opens nothing.
  std::vector<GpuRef> of_jobs;
  std::vector<uid_t> holders;
  for (const SaidBy speaker : {SaidBy::scheduler, SaidBy::service}) {
    for (const Hold& hold : holds) {
      for (const std::string& address : hold.said_by == speaker ? hold.gpus : std::vector<std::string>()) {
        const std::optional<GpuRef> ref = node.at_address(address);
        if (!ref || (!hold.is_schedulers() && !common_gpus({*ref}, of_jobs).empty())) continue;
        if (hold.is_schedulers()) of_jobs.push_back(*ref);
        builder.add(hold, *ref);
        holders.push_back(hold.uid);
      }
    }
  }
  if (builder.table.entries.empty()) return {};

  builder.open({}, GuardKey::user, 0, 0);
  for (const Pass& pass : observed.passes) {
    if (pass.kind != Pass::Kind::subordinates || contains(holders, pass.uid))
      builder.add(pass, tells_processes);
  }
  return std::move(builder.table);
}

}  // namespace gpufence
