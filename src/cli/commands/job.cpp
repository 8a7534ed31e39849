#include "base/table.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "node/discover.h"
#include "pipeline/inventory.h"

namespace gpufence::cli {
namespace {

Json as_json(const Node& node, const Grant& grant) {
  const Job job = grant.job.value_or(Job{});
  return json_document()
      .set("scheduler", Json::string_or_null(job.scheduler))
      .set("job_id", Json::string_or_null(job.id))
      .set("gpus", node.ids_of(grant.gpus))
      .set("source", Json::string_or_null(grant.source));
}

std::string in_words(const Node& node, const Grant& grant) {
  return format_table({{"Job:", grant.job ? describe(*grant.job) : "none"},
                       {"GPUs:", node.describe(grant.gpus)},
                       {"Source:", grant.source}});
}

Result<int> job(const Arguments& arguments) {
  Node node = TRY(discover_node());
  const std::optional<Grant> grant = TRY(look_up_job(node, arguments.value(kJob.name)));
  if (arguments.has(kJson.name)) {
    TRY(print_json(as_json(node, grant.value_or(Grant{}))));
  } else if (grant) {
    TRY(print(in_words(node, *grant)));
  }
  if (!grant)
    return fail("this process is in no job, and you have none on this node").with_exit_status(kFoundProblem);
  return 0;
}

}  // namespace

const Command& job_command() {
  static const Command kCommand{"job",   Purpose::inspect, "Show this job, its GPUs, and who says so",
                                nullptr, {kJob, kJson},    "The exit status is 1 where there is no job.",
                                job};
  return kCommand;
}

}  // namespace gpufence::cli
