#include "holds/observed.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace gpufence {

std::vector<Pass> decode_passes(const Json& list) {
  std::vector<Pass> passes;
  for (const Json& pass : list) {
    passes.push_back({static_cast<Pass::Kind>(number_at(pass, "kind")), text_at(pass, "gpu"),
                      static_cast<uint64_t>(number_at(pass, "first")),
                      static_cast<uint64_t>(number_at(pass, "last")),
                      static_cast<uid_t>(number_at(pass, "uid"))});
  }
  return passes;
}

Result<Observed> read_observed(const Ledger& ledger) {
  const Json record = TRY(ledger.beside().read("observed"));
  Observed observed{.passes = decode_passes(member(record, "passes")),
                    .why_no_guard = text_at(record, "why_no_guard"),
                    .scheduler = text_at(record, "scheduler"),
                    .in_use = list_at(record, "in_use"),
                    .leased = list_at(record, "leased"),
                    .faulty = list_at(record, "faulty"),
                    .stale = list_at(record, "stale")};
  for (const auto& [address, size] : member(record, "memory_size").items())
    observed.memory_size[address] = integer_in(size).value_or(0);
  for (const auto& [hold, seconds] : member(record, "idle_seconds").items())
    observed.idle_seconds[hold] = integer_in(seconds).value_or(0);
  return observed;
}

bool may_be_in_use(const Node& node) {
  const auto has = [&](Runtime runtime) {
    return std::any_of(node.gpus.begin(), node.gpus.end(),
                       [&](const Gpu& gpu) { return gpu.runtime == runtime; });
  };
  // Every CUDA process has /dev/nvidia-uvm open, and so holds a reference to its module.
  if (has(Runtime::cuda) && trim(read_file("/sys/module/nvidia_uvm/refcnt").value_or("")) != "0") return true;
  if (has(Runtime::rocm) && !names_in("/sys/class/kfd/kfd/proc").value_or({""}).empty()) return true;
  const std::vector<std::string> shared = names_in("/dev/shm").value_or({});
  const auto is_lease = [](const std::string& name) {
    return name.starts_with("gpufence-") && name.ends_with(".lease");
  };
  return has(Runtime::level_zero) || std::any_of(shared.begin(), shared.end(), is_lease);
}

}  // namespace gpufence
