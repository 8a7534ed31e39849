#include "base/duration.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "plan/hand_down.h"
#include "ray/cluster.h"
#include "ray/node.h"
#include "ray/routes.h"
#include "schedulers/tools.h"

namespace gpufence::cli {
namespace {

ray::Words as_given(const Arguments& arguments, std::initializer_list<const char*> names) {
  ray::Words words;
  for (const char* name : names) {
    if (const auto value = arguments.value(name)) words.push_back(text("--{}={}", name, *value));
  }
  return words;
}

Result<ray::Settings> settings_of(const Arguments& arguments) {
  ray::Settings settings{.python = ray::python_for(arguments.operands),
                         .options = arguments.values("ray-option")};
  TRY(ray::check_options(settings.options));
  const Environment environment = Environment::current();
  TRY(ray::folder_parent(environment));
  const std::string path = environment.get("PATH").value_or("/usr/bin:/bin");
  const std::optional<std::string> image = arguments.value("image");
  // What an image holds cannot be known yet.
  if (!image) {
    TRY(require_program(arguments.operands.front()));
    return settings;
  }
  if (!has_text(*image, "://") && !exists(*image)) return fail_errno("cannot find the image '{}'", *image);
  settings.image = image->starts_with('-') ? "./" + *image : *image;
  settings.runtime =
      !find_program("apptainer", path) && find_program("singularity", path) ? "singularity" : "apptainer";
  return settings;
}

Result<int64_t> start_limit_of(const Arguments& arguments) {
  Result<int64_t> limit = parse_duration(arguments.value("start-timeout").value_or("2m"));
  if (!limit) return limit.take_error().context("--start-timeout");
  if (*limit < 1000) return fail("--start-timeout must be a second or more");
  return *limit / 1000;
}

Result<int> run(const Arguments& arguments) {
  if (arguments.operands == ray::Words{ray::kSupervisorOperand}) {
    const Launch launch = TRY(prepare_launch(arguments));
    return ray::supervise_node(launch, as_given(arguments, {"job"}));
  }
  ray::ClusterPlan plan{.command = arguments.operands};
  plan.settings = TRY(settings_of(arguments));
  plan.start_limit_s = TRY(start_limit_of(arguments));
  // On a login node this fails, and the job's own nodes decide.
  const Result<Launch> here = prepare_launch(arguments);
  if (!here && here.error().exit_status != 0) return here.error();
  ray::Words choice = as_given(arguments, {"gpu-ids", "gpus"});
  if (!choice.empty()) choice = ray::joined(choice, as_given(arguments, {"wait"}));
  plan.routes = TRY(ray::find_routes(here, arguments.value("job"), choice));
  if (here) TRY(change_environment({hand_down_variable(here->node, here->grant)}));
  return ray::run_cluster(plan, report);
}

std::string details() {
  std::vector<std::string> titles;
  for (const Tools* tools : all_tools()) {
    if (tools->stepper != nullptr) titles.emplace_back(tools->scheduler().title);
  }
  return text(
      "In a {} job the cluster has every node of the job, and a choice of GPUs applies to each; elsewhere\n"
      "it has this machine. The command gets RAY_ADDRESS, so ray.init() connects. When it ends, so does the\n"
      "cluster. The exit status is the command's, or 75 (the GPUs are busy), 125 (gpufence or a node\n"
      "failed), 126 (cannot execute) or 127 (not found).",
      join(titles, " or "));
}

}  // namespace

const Command& ray_command() {
  static const std::string kDetails = details();
  static const Command kCommand{
      "ray",
      Purpose::launch,
      "Run a command with a Ray cluster of its own",
      "[--] COMMAND...",
      with_choice({{"image", 0, "FILE", "run Ray and the command in this Apptainer or Singularity image"},
                   {"ray-option", 0, "OPTION",
                    "pass this to 'ray start', as in --ray-option=--num-cpus=4; repeatable"},
                   {"start-timeout", 0, "DURATION", "how long the nodes have to join (default: 2m)"}}),
      kDetails.c_str(),
      run,
      {{"gpufence ray -g 4 python tune.py", "a cluster on four GPUs"},
       {"gpufence ray --image ray.sif python tune.py", "Ray from an image"}}};
  return kCommand;
}

}  // namespace gpufence::cli
