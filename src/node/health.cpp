#include "node/health.h"

#include "base/files.h"
#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/memo.h"

namespace gpufence {
namespace {

constexpr const char* kMemo = "mig-modes";
// How long an answer is believed. Whoever has just made an instance or turned MIG off tries again at once.
constexpr int64_t kOffLastsMs = 30'000;
constexpr int64_t kOnLastsMs = 1000;
constexpr int64_t kUnsupportedLastsMs = 86'400'000;

// A device that is gone reads as all ones. So does the vendor of a healthy virtual function, but not its
// class.
bool is_off_the_bus(const Gpu& gpu) {
  constexpr off_t kRevisionAndClass = 8;
  const Fd config(open((gpu.sysfs + "/config").c_str(), O_RDONLY | O_CLOEXEC));
  // The kernel would wake a sleeping device to answer.
  if (!config || trim(read_file(gpu.sysfs + "/power/runtime_status").value_or("")) == "suspended")
    return false;
  uint32_t word = 0;
  return pread(config.get(), &word, sizeof word, kRevisionAndClass) == sizeof word && word == UINT32_MAX;
}

bool may_be_empty(const Node& node, const GpuRef& ref) {
  const Gpu& gpu = node[ref.gpu];
  return gpu.runtime == Runtime::cuda && gpu.mig.empty() && gpu.reachable && gpu.problem.empty();
}

void note_mode(Json& memo, const Gpu& gpu, MigMode mode) {
  const int64_t lasts = mode == MigMode::on            ? kOnLastsMs
                        : mode == MigMode::unsupported ? kUnsupportedLastsMs
                                                       : kOffLastsMs;
  memo[gpu.id()] = Json{{"on", mode == MigMode::on}, {"until", monotonic_ms() + lasts}};
}

bool is_fresh(const Json& answer) {
  return integer_in(member(answer, "until")).value_or(0) > monotonic_ms();
}

std::vector<GpuFault> faults_in(const Json& memo, const Node& node, const std::vector<GpuRef>& gpus) {
  std::vector<GpuFault> faults;
  for (const GpuRef& ref : gpus) {
    const Gpu& gpu = node[ref.gpu];
    if (boolean_in(member(member(memo, gpu.id()), "on")) != true) continue;
    faults.push_back({ref.gpu, text("it has MIG on and no instance; root can make one, or run "
                                    "'nvidia-smi -i {} -mig 0'",
                                    gpu.pci)});
  }
  return faults;
}

Json recall_modes() {
  Json memo = recall_own(kMemo);
  return memo.is_object() ? memo : Json::object();
}

}  // namespace

std::vector<GpuFault> find_lost_gpus(const Node& node, const std::vector<GpuRef>& gpus) {
  std::vector<GpuFault> faults;
  std::string_view card;  // partitions and instances share one
  bool is_lost = false;
  for (const GpuRef& ref : gpus) {
    const Gpu& gpu = node[ref.gpu];
    if (gpu.pci.empty()) continue;
    if (std::exchange(card, gpu.sysfs) != gpu.sysfs) is_lost = is_off_the_bus(gpu);
    if (is_lost) faults.push_back({ref.gpu, "it has fallen off the PCI bus; dmesg has the driver's report"});
  }
  return faults;
}

std::vector<GpuFault> find_empty_mig_gpus(const Node& node, const std::vector<GpuRef>& gpus, int limit_ms,
                                          const Confinement& confine) {
  std::vector<GpuRef> suspects = gpus;
  std::erase_if(suspects, [&](const GpuRef& ref) { return !may_be_empty(node, ref); });
  if (suspects.empty()) return {};
  Json memo = recall_modes();
  std::vector<GpuRef> stale = suspects;
  std::erase_if(stale, [&](const GpuRef& ref) { return is_fresh(member(memo, node[ref.gpu].id())); });
  // Where GPUs are in use, the monitor has asked NVML just before the grant.
  const Json roots = stale.empty() ? Json() : recall_roots(kMemo);
  std::erase_if(stale, [&](const GpuRef& ref) {
    const Json& answer = member(roots, node[ref.gpu].id());
    if (!is_fresh(answer)) return false;
    memo[node[ref.gpu].id()] = answer;
    return true;
  });
  if (!stale.empty()) {
    std::vector<MigMode> modes;
    if (limit_ms > 0) modes = ask_nvml_for_mig_modes(node, stale, limit_ms, confine).value_or({});
    modes.resize(stale.size(), MigMode::unknown);
    for (size_t i = 0; i < stale.size(); ++i) note_mode(memo, node[stale[i].gpu], modes[i]);
    remember(kMemo, memo);
  }
  return faults_in(memo, node, suspects);
}

std::vector<GpuFault> find_empty_mig_gpus(const Node& node, const std::vector<NvmlUsage>& usages) {
  Json memo = recall_modes();
  std::vector<GpuRef> suspects;
  for (const NvmlUsage& usage : usages) {
    if (!may_be_empty(node, usage.gpu)) continue;
    note_mode(memo, node[usage.gpu.gpu], usage.mig_mode);
    suspects.push_back(usage.gpu);
  }
  if (!suspects.empty()) remember(kMemo, memo);
  return faults_in(memo, node, suspects);
}

std::vector<GpuFault> recall_empty_mig_gpus(const Node& node) {
  constexpr int64_t kMinuteMs = 60'000;
  const Json memo = recall_modes();
  std::vector<GpuRef> recent = node.whole_gpus();
  std::erase_if(recent, [&](const GpuRef& ref) {
    const int64_t until = integer_in(member(member(memo, node[ref.gpu].id()), "until")).value_or(0);
    return !may_be_empty(node, ref) || until - kOnLastsMs + kMinuteMs < monotonic_ms();
  });
  return faults_in(memo, node, recent);
}

void mark_faults(Node& node, const std::vector<GpuFault>& faults) {
  for (const GpuFault& fault : faults) {
    std::string& problem = node.gpus[value_of(fault.gpu)].problem;
    if (problem.empty()) problem = fault.cause;
  }
}

}  // namespace gpufence
