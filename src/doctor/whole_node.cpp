#include "doctor/whole_node.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "doctor/checks.h"
#include "doctor/collect.h"
#include "doctor/libraries.h"
#include "holds/observed.h"
#include "node/health.h"

namespace gpufence::doctor {
namespace {

// A trial run, because the loader's cache may name a folder on a shared file system.
bool libraries_can_be_read() {
  constexpr int kLimitMs = 10'000;
  const auto look = []() -> Result<std::string> { return find_libraries(Root("", "/"), {}, "").cuda.path; };
  return static_cast<bool>(ask_child(look, kLimitMs));
}

// Only NVML knows, and it would wake the GPUs. So this goes by what the monitor or a launch has just heard.
std::vector<GpuRef> known_empty_mig_gpus(const Node& node) {
  const std::vector<std::string> faulty = read_observed(Ledger()).value_or({}).faulty;
  const std::vector<GpuFault> recalled = recall_empty_mig_gpus(node);
  std::vector<GpuRef> empty = node.whole_gpus();
  std::erase_if(empty, [&](const GpuRef& ref) {
    const Gpu& gpu = node[ref.gpu];
    const auto is_it = [&](const GpuFault& fault) { return fault.gpu == ref.gpu; };
    return gpu.runtime != Runtime::cuda || !gpu.problem.empty() || !gpu.mig.empty() ||
           (!contains(faulty, gpu.address) && std::none_of(recalled.begin(), recalled.end(), is_it));
  });
  return empty;
}

}  // namespace

void check_whole_node(NodeHealth& health, const Node& node) {
  const bool with_libraries = libraries_can_be_read();
  if (!with_libraries)
    health.unchecked.emplace_back("the driver's libraries: a folder of theirs gives no answer");
  Facts facts = collect_node_facts(node, with_libraries);
  facts.empty_mig_gpus = known_empty_mig_gpus(facts.node);
  for (const Diagnosis& found : diagnose(Case(std::move(facts))))
    health.findings.push_back(
        {found.id, found.severity, text("{} ({})", found.message, found.evidence), fix_of(found)});
}

}  // namespace gpufence::doctor
