#include "schedulers/scheduler.h"

#include <algorithm>
#include <array>

namespace gpufence {

std::span<const Scheduler* const> schedulers() {
  static const auto kTable = [] {
    std::array table{
#define SCHEDULER(name) &name##_scheduler(),
#include "schedulers/table.inc"
#undef SCHEDULER
    };
    std::stable_partition(table.begin(), table.end(),
                          [](const Scheduler* scheduler) { return scheduler->runs_inside_others; });
    return table;
  }();
  return kTable;
}

const Scheduler* find_scheduler(std::string_view name) {
  for (const Scheduler* scheduler : schedulers()) {
    if (scheduler->name == name) return scheduler;
  }
  return nullptr;
}

}  // namespace gpufence
