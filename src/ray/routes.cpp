#include "ray/routes.h"

#include "schedulers/stepper.h"
#include "schedulers/tools.h"

namespace gpufence::ray {
namespace {

std::optional<Job> job_in_question(const Result<Launch>& here, const Process& self,
                                   const std::optional<std::string>& job_id) {
  if (here) return here->grant.job;
  if (!job_id) return enclosing_job(self);
  for (const Tools* tools : all_tools()) {
    if (tools->stepper != nullptr && tools->stepper->could_name_job(*job_id, self.environment))
      return tools->scheduler().job(*job_id);
  }
  return std::nullopt;
}

// A step has the job's GPUs, whatever fence it was started in, and may number them differently.
Words same_gpus(const Launch& here, const Words& choice) {
  if (choice.empty() && (!here.grant.from_enclosing_run || here.grant.gpus.empty())) return {};
  return {choice_of(here.node.ids_of(here.grant.gpus))};
}

}  // namespace

Result<Routes> find_routes(const Result<Launch>& here, const std::optional<std::string>& job_id,
                           const Words& choice) {
  const Process self = TRY(this_process());
  const std::optional<Job> job = job_in_question(here, self, job_id);
  const Words direct_choice = job_id ? Words{"--job=" + *job_id} : Words{};
  const Stepper* stepper = job ? tools_for(*job).stepper : nullptr;
  if (!job || stepper == nullptr) {
    if (!here) return here.error();
    const Route direct{host_name(), {}, direct_choice};
    return Routes{{direct}, direct};
  }

  const std::vector<NodeStep> steps = TRY(stepper->steps_of(*job, self.environment));
  const std::vector<VariableChange> variables = stepper->step_variables(self.environment);
  Routes routes;
  for (const NodeStep& step : steps) routes.nodes.push_back({step.node, step.command, choice, variables});
  if (here && steps.front().is_this_node) {
    routes.nodes.front().choice = same_gpus(*here, choice);
    routes.command = {steps.front().node, {}, direct_choice};
  } else {
    routes.command = routes.nodes.front();
    const bool has_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
    routes.command.step = joined(routes.command.step, stepper->foreground_options(has_terminal));
  }
  return routes;
}

}  // namespace gpufence::ray
