#include "base/json.h"
#include "base/quote.h"
#include "base/table.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "launch/inventory.h"
#include "node/discover.h"
#include "schedulers/htcondor/grant.h"

namespace gpufence::cli {
namespace {

constexpr Option kJobAd{"job-ad", 0, "ATTRIBUTE", "print an attribute of this HTCondor job's ClassAd"};
constexpr Option kMachineAd{"machine-ad", 0, "ATTRIBUTE", "print an attribute of its slot's ClassAd"};

Json as_json(const Node& node, const Grant& grant) {
  const Job job = grant.job.value_or(Job{});
  return json_document({{"scheduler", string_or_null(job.scheduler)},
                        {"job_id", string_or_null(job.id)},
                        {"gpus", node.ids_of(grant.gpus)},
                        {"source", string_or_null(grant.source)}});
}

std::string in_words(const Node& node, const Grant& grant) {
  return format_table({{"Job:", grant.job ? describe(*grant.job) : "none"},
                       {"GPUs:", node.describe(grant.gpus)},
                       {"Source:", grant.source}});
}

Result<int> show_attribute(const char* variable, const std::string& name, bool in_json) {
  const Environment environment = Environment::current();
  const std::optional<std::string> written = TRY(read_condor_ad(environment, variable)).find(name);
  if (!written) {
    return fail("the ClassAd {} has no attribute '{}'", environment.get(variable).value_or(""), name)
        .with_exit_status(kFoundProblem);
  }
  const Json value = classad_value(*written);
  const std::string plain = string_in(value).value_or(*written);
  if (in_json) {
    TRY(print_json(json_document({{"attribute", name}, {"value", value}})));
  } else {
    TRY(print((isatty(STDOUT_FILENO) != 0 ? printable(plain) : plain) + "\n"));
  }
  return 0;
}

Result<int> show_job(const Arguments& arguments) {
  Node node = TRY(discover_node(Recall::own_too));
  std::optional<Grant> grant = TRY(look_up_job(node, arguments.value(kJob.name)));
  if (grant && grant->job) grant->job = with_id(*grant->job, TRY(this_process()));
  if (arguments.has(kJson.name)) {
    TRY(print_json(as_json(node, grant.value_or(Grant{}))));
  } else if (grant) {
    TRY(print(in_words(node, *grant)));
  }
  if (!grant)
    return fail("this process is in no job, and you have none on this node").with_exit_status(kFoundProblem);
  return 0;
}

Result<int> job(const Arguments& arguments) {
  const std::vector<std::string> of_job = arguments.values(kJobAd.name);
  const std::vector<std::string> of_machine = arguments.values(kMachineAd.name);
  if (of_job.empty() && of_machine.empty()) return show_job(arguments);
  if (of_job.size() + of_machine.size() > 1) return fail("give one --job-ad or one --machine-ad at a time");
  if (arguments.has(kJob.name)) return fail("only the enclosing job's ClassAds can be read: leave out --job");
  return of_job.empty() ? show_attribute(kMachineAdVariable, of_machine[0], arguments.has(kJson.name))
                        : show_attribute(kJobAdVariable, of_job[0], arguments.has(kJson.name));
}

}  // namespace

const Command& job_command() {
  static const Command kCommand{
      "job",
      Purpose::inspect,
      "Show this job, its GPUs, and who says so",
      nullptr,
      {kJob, kJson, kJobAd, kMachineAd},
      "An attribute's name may be in any letter case. A string is printed without its quotes, and any other\n"
      "expression as it is written; with --json, lists and nested ads become JSON.\n"
      "The exit status is 1 where there is no job, or no such attribute.",
      job};
  return kCommand;
}

}  // namespace gpufence::cli
