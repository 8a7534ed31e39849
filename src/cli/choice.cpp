#include "cli/choice.h"

#include "cli/output.h"
#include "pipeline/inventory.h"

namespace gpufence::cli {

std::vector<Option> with_choice(std::vector<Option> others) {
  others.insert(others.begin(), {kGpuIds, kJob});
  return others;
}

IdFormat id_format_of(const Arguments& arguments) {
  return arguments.value(kIdFormat.name) == "uuid" ? IdFormat::uuid : IdFormat::index;
}

Result<Launch> prepare_launch(const Arguments& arguments) {
  Launch launch = TRY(prepare({arguments.value(kGpuIds.name), arguments.value(kJob.name)}));
  for (const Error& problem : unreadable_gpus(launch.node)) report(problem);
  return launch;
}

}  // namespace gpufence::cli
