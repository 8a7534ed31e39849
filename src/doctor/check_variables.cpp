// What the process's variables name, against what it can reach and what it was given.
#include <array>

#include "base/quote.h"
#include "base/text.h"
#include "doctor/advisers.h"
#include "doctor/checks.h"
#include "launch/launch.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;
using Stop = Mask::Stop;

std::string setting(const Mask& mask) {
  return text("{}={}", mask.name, shell_word(mask.value));
}

// The line that gives the masks the values that gpufence would give them.
std::string line_for(const Case& seen, const Refs& gpus, std::string_view also = "") {
  std::vector<std::string> set;
  std::vector<std::string> unset;
  const VariableRequest request{gpus, reachable_gpus(seen.node), FenceKind::env,
                                seen.uses_mps ? IdFormat::uuid : IdFormat::index};
  for (const auto& [name, value] : plan_variables(seen.node, request, seen.process.environment)) {
    const bool is_mask = has_text(name, "CUDA_") || has_text(name, "HIP_") || has_text(name, "ROCR_") ||
                         has_text(name, "ZE_") || has_text(name, "GPU_DEVICE_ORDINAL");
    if (!is_mask || (seen.variable(name) == value && name != also)) continue;
    value ? set.push_back(text("{}={}", name, shell_word(*value))) : unset.push_back(name);
  }
  const std::string exports = set.empty() ? "" : "export " + join(set, " ");
  if (unset.empty()) return exports;
  return text("{}unset {}", set.empty() ? "" : exports + "; ", join(unset, " "));
}

// `name` is the variable at fault.
std::vector<Remedy> ways_to_mend(const Case& seen, const std::string& name) {
  if (!seen.grant || !seen.knows_reach)
    return {{Actor::user, "use every GPU that the process can reach", "unset " + name}};
  if (seen.is_in_job_without_gpu()) {
    return {ask_for_gpu(seen),
            {Actor::user, "if it needs none, keep it from other jobs' GPUs", "gpufence run -- COMMAND"}};
  }
  Refs gpus = seen.grant->gpus;
  std::erase_if(gpus, [&](const GpuRef& ref) { return !seen.node.reaches(ref); });
  return {{Actor::user, "name the granted GPUs as this process counts them", line_for(seen, gpus, name)}};
}

// HIP's mask was written to count all reachable GPUs, and counts what ROCR's has left instead.
bool is_stacked(const Case& seen, const RuntimeView& view) {
  if (view.masks.size() < 2) return false;
  const Mask& hip = view.masks.back();
  const Mask alone = read_mask(seen.node, hip.name, hip.value, view.masks.front().counted);
  if (alone.stop != Stop::at_end) return false;
  return hip.stop == Stop::out_of_range ||
         (!seen.foreign_among(hip.named).empty() && seen.foreign_among(alone.named).empty());
}

const Mask* mask_stopped_by(const Case& seen, Stop stop) {
  for (const RuntimeView& view : seen.views) {
    if (view.masks.empty() || view.masks.back().stop != stop) continue;
    if (!seen.knows_reach || !is_stacked(seen, view)) return &view.masks.back();
  }
  return nullptr;
}

std::string outcome_of(const Mask& mask) {
  return mask.named.empty() ? "so programs find no GPU"
                            : text("so programs find only {}", counted(mask.named.size(), "GPU"));
}

// A scheduler's own spelling of "no GPU". Where it hides a job's GPUs, mask-missing says so.
Outcome mask_is_a_word(const Case& seen, const RuntimeView& view) {
  if (view.masks.empty() || (seen.has_own_grant() && seen.computes_with(view.runtime))) return {};
  const Mask& mask = view.masks.back();
  std::string cause = why_mask_word(mask.value);
  if (cause.empty()) return {};
  return Diagnosis{
      seen.computes_with(view.runtime) ? Severity::warning : Severity::note,
      text("{} holds a word, so programs find no GPU, and Ray cannot read it", mask.name),
      setting(mask),
      std::move(cause),
      {ask_for_gpu(seen),
       {Actor::user, "if it needs none, say so in the usual way", text("export {}=", mask.name)}}};
}

// How many indices can name a GPU. NVIDIA's EGL skips a GPU that it cannot open, and Mesa's lists any node.
size_t egl_device_count(const Case& seen) {
  return std::count_if(seen.node.gpus.begin(), seen.node.gpus.end(), [&](const Gpu& gpu) {
    return gpu.runtime == Runtime::cuda ? gpu.reachable
                                        : seen.verdict(gpu.nodes.front().path) != Verdict::absent;
  });
}

}  // namespace

Outcome variables_left_over(const Case& seen) {
  if (seen.left_over.empty()) return {};
  return Diagnosis{
      Severity::warning,
      "it has the variables of a gpufence run that it is not part of, and holds no GPU",
      text("GPUFENCE_GPUS={}", shell_word(seen.variable("GPUFENCE_GPUS").value_or(""))),
      "'at' and similar programs keep the environment, and start the work outside the run's fence",
      {{Actor::user, "take GPUs of its own", "gpufence run -- COMMAND"},
       {Actor::user, "or drop the variables", "unset " + join(seen.left_over, " ")}}};
}

Outcome mask_missing(const Case& seen) {
  if (!seen.has_own_grant() || job_without_gpu(seen)) return {};
  for (const RuntimeView& view : seen.views) {
    const Refs foreign = seen.foreign_among(view.gpus);
    if (view.masks.empty() && !foreign.empty()) {
      return Diagnosis{Severity::warning, text("no variable names the GPUs of {}", seen.subject()),
                       text("it has {}, and programs will also find {}", seen.names(seen.grant->gpus),
                            seen.names(foreign)),
                       "an ssh login, a container or a job with no GPU gets no mask from the scheduler",
                       ways_to_mend(seen, "")};
    }
    if (view.masks.empty() || view.masks.back().stop != Stop::at_end || !view.gpus.empty()) continue;
    if (!seen.computes_with(view.runtime)) continue;
    const Mask& mask = view.masks.back();
    const std::string why_word = why_mask_word(mask.value);
    return Diagnosis{
        Severity::warning, text("{} hides all the GPUs of {}", mask.name, seen.subject()),
        text("{}, though it has {}", setting(mask), seen.names(seen.grant->gpus)),
        why_word.empty() ? "that value means no GPU; Ray sets it for a task that asked for none" : why_word,
        ways_to_mend(seen, mask.name)};
  }
  return {};
}

Outcome mask_out_of_range(const Case& seen) {
  const Mask* mask = mask_stopped_by(seen, Stop::out_of_range);
  if (mask == nullptr || is_error(granted_gpu_blocked(seen)) || is_error(gpu_guarded(seen))) return {};
  const size_t count = mask->counted.size();
  Diagnosis found{Severity::error, text("{} names a GPU that this process cannot reach", mask->name),
                  text("{}, but it can reach {}{}, {}", setting(*mask), seen.knows_reach ? "" : "at most ",
                       counted(count, "GPU"), outcome_of(*mask)),
                  "inside a fence or a container, the GPUs that are left are counted again from 0",
                  ways_to_mend(seen, mask->name)};
  if (!parse_number<size_t>(mask->entry)) found.cause = "that UUID is another job's, or another node's";
  if (count > 0 || seen.grant) return found;
  found.cause = "the process was given no GPU, its container has no devices, or the driver is not loaded";
  found.remedies = {
      {Actor::user, "ask the scheduler for a GPU; for a container, start it with the job's devices",
       "gpufence container RUNTIME ARGS..."},
      {Actor::administrator, "see whether the driver describes any", "gpufence list --all"}};
  return found;
}

Outcome mask_wrong_gpu(const Case& seen) {
  for (const RuntimeView& view : seen.views) {
    const Refs foreign = seen.foreign_among(view.gpus);
    if (view.masks.empty() || foreign.empty() || is_stacked(seen, view)) continue;
    const Mask& mask = view.masks.back();
    return Diagnosis{
        Severity::error, text("{} names a GPU that {} was not given", mask.name, seen.subject()),
        text("{} names {}, but it has {}", setting(mask), seen.names(foreign), seen.names(seen.owned)),
        "a script has overwritten the mask, or the scheduler numbers GPUs in another order than the driver",
        ways_to_mend(seen, mask.name)};
  }
  return {};
}

Outcome mask_malformed(const Case& seen) {
  const Mask* mask = mask_stopped_by(seen, Stop::malformed);
  if (mask == nullptr) mask = mask_stopped_by(seen, Stop::repeated);
  if (mask == nullptr) return {};
  Diagnosis found{Severity::error, text("{} is not a list that the driver can read", mask->name),
                  text("{}, in which {} is {}", setting(*mask), shell_word(mask->entry),
                       mask->stop == Stop::repeated ? "named twice" : flaw_of_entry(*mask)),
                  "it takes single entries with commas between them: no quotes, brackets, ranges or words",
                  ways_to_mend(seen, mask->name)};
  std::string bare = mask->value;
  std::erase_if(bare, [](char c) { return has_text("\"'[]()", {&c, 1}); });
  const Mask meant = read_mask(seen.node, mask->name, bare, mask->counted);
  if (meant.stop == Stop::at_end && !meant.named.empty() && !seen.grant)
    found.remedies = {{Actor::user, "write it bare", "export " + setting(meant)}};
  return found;
}

Outcome mask_not_ordinal(const Case& seen) {
  for (const RuntimeView& view : seen.views) {
    if (Outcome word = mask_is_a_word(seen, view)) return word;
    if (seen.uses_mps) continue;
    // Nothing but a UUID can name a MIG instance.
    const auto is_instance = [](const GpuRef& ref) { return ref.mig.has_value(); };
    if (view.masks.empty() || view.gpus.empty() ||
        std::any_of(view.gpus.begin(), view.gpus.end(), is_instance))
      continue;
    const Mask& mask = view.masks.back();
    if (mask.stop != Stop::at_end || !has_text(mask.value, "GPU-")) continue;
    const std::string line = seen.knows_reach ? line_for(seen, view.gpus) : R"sh(eval "$(gpufence env)")sh";
    return Diagnosis{Severity::note,
                     text("{} holds UUIDs", mask.name),
                     setting(mask),
                     "the driver takes them, but some releases of vLLM and DeepSpeed take only numbers",
                     {{Actor::user, "name the same GPUs by index", line}}};
  }
  return {};
}

Outcome masks_stacked(const Case& seen) {
  for (const RuntimeView& view : seen.views) {
    if (!is_stacked(seen, view)) continue;
    const Mask& rocr = view.masks.front();
    const Mask& hip = view.masks.back();
    return Diagnosis{Severity::error, text("{} and {} together name the wrong GPUs", rocr.name, hip.name),
                     text("{} and {} leave {}", setting(rocr), setting(hip), seen.names(view.gpus)),
                     "the second counts only the GPUs that the first has left, from 0",
                     ways_to_mend(seen, rocr.name)};
  }
  return {};
}

Outcome mask_foreign_vendor(const Case& seen) {
  constexpr std::array<std::pair<const char*, Runtime>, 4> kMasks{
      {{"ROCR_VISIBLE_DEVICES", Runtime::rocm},
       {"HIP_VISIBLE_DEVICES", Runtime::rocm},
       {"GPU_DEVICE_ORDINAL", Runtime::rocm},
       {"ZE_AFFINITY_MASK", Runtime::level_zero}}};
  if (!seen.computes_with(Runtime::cuda)) return {};
  std::vector<std::string> names;
  for (const auto& mask : kMasks) {
    const auto is_for = [&](const Gpu& gpu) { return gpu.runtime == mask.second && gpu.reachable; };
    if (seen.variable(mask.first) && std::none_of(seen.node.gpus.begin(), seen.node.gpus.end(), is_for))
      names.emplace_back(mask.first);
  }
  if (names.empty()) return {};
  Diagnosis found{Severity::note,
                  "another vendor's mask is set beside NVIDIA's GPUs",
                  "set: " + join(names, ", "),
                  "schedulers set every vendor's mask, and programs such as Ollama then skip CUDA",
                  {{Actor::user, "unset it, since empty is not enough", "unset " + join(names, " ")}}};
  if (const auto remedy = adviser_for(seen.job).set_no_foreign_masks) found.remedies.push_back(remedy());
  return found;
}

Outcome egl_index_wrong(const Case& seen) {
  const size_t count = egl_device_count(seen);
  for (const char* name : {"MUJOCO_EGL_DEVICE_ID", "EGL_DEVICE_ID"}) {
    const std::optional<std::string> value = seen.variable(name);
    const auto index = parse_number<size_t>(trim(value.value_or("")));
    // With no GPU, device 0 is the software renderer.
    if (!value || (index && *index < std::max<size_t>(count, 1))) continue;
    return Diagnosis{
        Severity::error,
        text("{} names a device that this process cannot reach", name),
        text("{}={}, but EGL can list at most {}", name, shell_word(*value), counted(count, "GPU")),
        "EGL takes one number, and counts from 0 in an order of its own, whatever CUDA's mask says",
        {{Actor::user, "take the first; 'gpufence selftest' shows which GPU each index is",
          text("export {}=0", name)}}};
  }
  return {};
}

}  // namespace gpufence::doctor
