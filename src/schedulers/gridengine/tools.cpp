#include "schedulers/gridengine/tools.h"

#include "schedulers/gridengine/grant.h"

namespace gpufence {

const Tools& gridengine_tools() {
  static constexpr Tools kTools{.scheduler = gridengine_scheduler,
                                .setup = {"gridengine", gridengine::setup, gridengine::check_setup},
                                .linter = &gridengine::kLinter,
                                .adviser = &gridengine::kAdviser,
                                .short_label = [](const Job& job) { return "sge " + job.id; },
                                .counted_gpus = gridengine::counted_gpus};
  return kTools;
}

}  // namespace gpufence
