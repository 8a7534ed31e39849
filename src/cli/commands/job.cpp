#include "base/json.h"
#include "base/quote.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "launch/inventory.h"
#include "node/discover.h"
#include "schedulers/tools.h"

namespace gpufence::cli {
namespace {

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

std::vector<AttributeOption> attribute_options() {
  std::vector<AttributeOption> options;
  for (const Tools* tools : all_tools())
    options.insert(options.end(), tools->attribute_options.begin(), tools->attribute_options.end());
  return options;
}

Result<int> show_attribute(const AttributeOption& option, const std::string& name, bool in_json) {
  Result<AttributeOption::Value> found = option.read(Environment::current(), name);
  if (!found && found.error().code == ENODATA) return found.take_error().with_exit_status(kFoundProblem);
  const auto [value, plain] = TRY(std::move(found));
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
  std::vector<std::pair<AttributeOption, std::string>> asked;
  std::vector<std::string> choices;
  for (const AttributeOption& option : attribute_options()) {
    choices.push_back(text("one --{}", option.name));
    for (const std::string& name : arguments.values(option.name)) asked.emplace_back(option, name);
  }
  if (asked.empty()) return show_job(arguments);
  if (asked.size() > 1) return fail("give {} at a time", join(choices, " or "));
  const auto& [option, name] = asked.front();
  if (arguments.has(kJob.name))
    return fail("only the enclosing job's {} can be read: leave out --job", option.kept_in);
  return show_attribute(option, name, arguments.has(kJson.name));
}

std::vector<Option> options() {
  std::vector<Option> all{kJob, kJson};
  for (const AttributeOption& option : attribute_options())
    all.push_back({option.name, 0, "ATTRIBUTE", option.help});
  return all;
}

}  // namespace

const Command& job_command() {
  static const Command kCommand{
      "job",
      Purpose::inspect,
      "Show this job, its GPUs, and who says so",
      nullptr,
      options(),
      "An attribute's name may be in any letter case. A string is printed without its quotes, and any other\n"
      "expression as it is written; with --json, lists and nested ads become JSON.\n"
      "The exit status is 1 where there is no job, or no such attribute.",
      job,
      {{"gpufence job", "which job is this, and which GPUs has it?"},
       {"gpufence job --json", "the same for a script"}}};
  return kCommand;
}

}  // namespace gpufence::cli
