// `gpufence setup condor`.
#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "schedulers/htcondor/adapter.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/htcondor/tools.h"

namespace gpufence {
namespace {

// A job keeps these attributes when it is released, so only those from its present start count.
std::string hold_policy() {
  return text(
      "# Hold a job that cannot be fenced, with the cause as its hold reason.\n"
      "GPUFENCE_FAILED = ((TARGET.{} >= MY.JobStart) =?= true)\n"
      "use policy : WANT_HOLD_IF(GPUFENCE_FAILED, 125, gpufence)\n"
      "WANT_HOLD_REASON = ifThenElse($(GPUFENCE_FAILED), TARGET.{}, $(WANT_HOLD_REASON))\n",
      kFailureTimeAttribute, kFailureAttribute);
}

std::string advice_on(const CondorMacros& settings) {
  std::string advice;
  const CondorValue wrapper = settings.get("USER_JOB_WRAPPER", "STARTER").value_or(CondorValue{});
  if (!wrapper.content.empty() && !wrapper.content.ends_with("/gpufence/condor-wrapper")) {
    advice += text(
        "\n# This node has a wrapper already ({}:{}).\n"
        "# To keep it running, inside the fence, add this to /etc/gpufence/config.toml{}:\n"
        "#   [condor]\n#   next_wrapper = [{}]\n",
        printable(wrapper.place.file), wrapper.place.line,
        wrapper.certain ? "" : ", with its macros expanded", printable(one_line(Json(wrapper.content))));
  }
  const auto variables = settings.get("ENVIRONMENT_FOR_AssignedGPUs", "STARTER");
  if (variables && variables->content.empty()) {
    advice +=
        "\n# While this is empty, a job in a slot without GPUs can name some in its own environment.\n"
        "ENVIRONMENT_FOR_AssignedGPUs = CUDA_VISIBLE_DEVICES\n";
  }
  return advice;
}

std::string advice_for_this_node() {
  const std::optional<std::string> path = find_condor_config();
  if (!path) return "";
  Sources sources;
  const CondorConfig config = read_condor_config({*path}, sources);
  std::string advice = advice_on(config.settings);
  if (config.fault) {
    advice += text("\n# Check for an existing USER_JOB_WRAPPER yourself: {}\n",
                   printable(config.fault->as_error().message));
  }
  return advice;
}

}  // namespace

Result<std::string> condor_setup() {
  const std::string wrapper = TRY(installed_path("libexec/gpufence/condor-wrapper"));
  if (!exists(wrapper)) return fail("this installation has no HTCondor wrapper: {} is missing", wrapper);
  if (printable(wrapper) != wrapper || has_text(wrapper, "$(")) {
    return fail("HTCondor's configuration cannot name {}", wrapper)
        .hint("install gpufence under a plainer path");
  }
  return text(
      "# On each execute node, start the service ('gpufence setup service'), save this as\n"
      "# /etc/condor/config.d/99-gpufence.conf, and run condor_reconfig.\n"
      "USER_JOB_WRAPPER = {}\n"
      "# On cgroup v2, HTCondor's own device program allows no second one.\n"
      "STARTER_HIDE_GPU_DEVICES = False\n{}{}",
      wrapper, hold_policy(), advice_for_this_node());
}

}  // namespace gpufence
