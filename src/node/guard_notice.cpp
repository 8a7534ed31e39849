#include "node/guard_notice.h"

#include "base/json.h"
#include "base/store.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/memo.h"
#include "node/nvml.h"
#include "node/reach.h"

namespace gpufence {
namespace {

constexpr const char* kUuidsMemo = "uuids";

void recall_uuids_of_guarded(Node& node) {
  if (!lacks_uuids(node)) return;
  const Json memo = recall_roots(kUuidsMemo);
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus())) {
    Gpu& gpu = node.gpus[value_of(ref.gpu)];
    std::string& uuid = ref.mig ? gpu.mig[*ref.mig].uuid : gpu.uuid;
    if (uuid.empty() && (ref.mig ? gpu.mig[*ref.mig].guarded : gpu.guarded))
      uuid = text_at(memo, node.address_of(ref).c_str());
  }
}

}  // namespace

void publish_uuids(Node node) {
  // A launch may be waiting for the monitor, and MIG instances seldom change.
  constexpr int64_t kLastsMs = 5000;
  constexpr int kTimeLimitMs = 2000;
  if (!lacks_uuids(node)) return;
  const int64_t now = monotonic_ms();
  const Json earlier = recall_roots(kUuidsMemo);
  if (!earlier.is_null() && now < number_at(earlier, "at") + kLastsMs) return;
  static_cast<void>(learn_uuids(node, kTimeLimitMs));
  Json memo{{"at", now}};
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus()))
    memo[node.address_of(ref)] = ref.mig ? node[ref.gpu].mig[*ref.mig].uuid : node[ref.gpu].uuid;
  remember(kUuidsMemo, memo);
}

std::optional<GuardNotice> read_guard_notice() {
  const Result<Json> notice = Store("/run/gpufence").read(kGuardNoticeName);
  if (!notice) return std::nullopt;
  return GuardNotice{list_at(*notice, "closed"), text_at(*notice, "stamp"), text_at(*notice, "monitor"),
                     is_true_at(*notice, "tells_cgroups")};
}

void see_through_guard(Node& node) {
  const std::vector<GpuRef> parts = node.smallest_parts(node.whole_gpus());
  if (std::all_of(parts.begin(), parts.end(), [&](const GpuRef& ref) { return node.reaches(ref); })) return;
  // A hold may begin or end at any moment, so the kernel is asked between two readings that agree.
  constexpr int kMostTries = 100;
  std::optional<GuardNotice> notice = read_guard_notice();
  for (int attempt = 0; attempt < kMostTries; ++attempt) {
    if (!notice && attempt == 0) return;
    mark_reachable(node);
    for (Gpu& gpu : node.gpus) {
      const auto is_denied = [](const DeviceNode& device) {
        return verdict_on(device.path) == Verdict::denied_by_cgroup;
      };
      const bool is_listed =
          notice && contains(notice->closed, gpu.address) && !gpu.nodes.empty() && !gpu.excluded;
      gpu.guarded = is_listed && !gpu.reachable && is_denied(gpu.nodes.front());
      gpu.reachable = gpu.reachable || gpu.guarded;
      for (MigInstance& instance : gpu.mig) {
        if (is_listed && gpu.reachable && !instance.reachable)
          instance.reachable = instance.guarded = gpu.guarded || is_denied(instance.nodes.front());
      }
    }
    std::optional<GuardNotice> later = read_guard_notice();
    if (later.value_or(GuardNotice{}).stamp == notice.value_or(GuardNotice{}).stamp) break;
    notice = std::move(later);
  }
  recall_uuids_of_guarded(node);
}

}  // namespace gpufence
