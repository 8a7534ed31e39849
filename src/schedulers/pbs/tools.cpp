#include "schedulers/pbs/tools.h"

#include "base/text.h"

namespace gpufence {

const Tools& pbs_tools() {
  static constexpr Tools kTools{
      .scheduler = pbs_scheduler,
      .setup = {"pbs", pbs_setup, pbs_check},
      .linter = &kPbsLinter,
      .adviser = &kPbsAdviser,
      // A job's id ends in its server's name.
      .short_label = [](const Job& job) { return text("pbs {}", split(job.id, '.').front()); }};
  return kTools;
}

}  // namespace gpufence
