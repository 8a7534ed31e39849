#include "doctor/checks.h"

#include <array>

#include "base/text.h"
#include "doctor/advisers.h"
#include "doctor/mode.h"

namespace gpufence::doctor {
namespace {

enum Trait : unsigned {
  kNeedsReach = 1,  // it must know what the process can open
  kIsFatal = 2,     // with its error, the driver has nothing to add
  kOfNode = 4,      // it can be true of the whole node
};

struct Check {
  const char* id;
  Outcome (*run)(const Case&);
  unsigned traits = 0;
};

constexpr std::array kChecks{
    Check{"gpu-no-driver", gpu_without_driver, kOfNode},
    Check{"gpu-unusable", gpu_unusable, kIsFatal},
    Check{"job-without-gpu", job_without_gpu},
    Check{"granted-gpu-blocked", granted_gpu_blocked, kIsFatal | kOfNode},
    Check{"gpu-guarded", gpu_guarded, kIsFatal},
    Check{"uvm-unavailable", uvm_unavailable, kIsFatal | kOfNode},
    Check{"libcuda-missing", libcuda_missing, kIsFatal | kOfNode},
    Check{"libcuda-empty", libcuda_empty, kIsFatal | kOfNode},
    Check{"libcuda-stub", libcuda_stub, kIsFatal | kOfNode},
    Check{"driver-mismatch", driver_mismatch, kIsFatal | kOfNode},
    Check{"fabric-manager-missing", fabric_manager_missing, kIsFatal | kOfNode},
    Check{"mig-no-instance", mig_no_instance, kOfNode},
    Check{"mask-malformed", mask_malformed, kIsFatal},
    Check{"mask-out-of-range", mask_out_of_range, kIsFatal},
    Check{"mask-wrong-gpu", mask_wrong_gpu, kNeedsReach},
    Check{"masks-stacked", masks_stacked, kNeedsReach | kIsFatal},
    Check{"driver-failed", driver_failed},
    Check{"driver-disagrees", driver_disagrees},
    Check{"gpu-busy", gpu_busy},
    Check{"mps-foreign", mps_foreign, kOfNode},
    Check{"egl-index-wrong", egl_index_wrong},
    Check{"gpu-closed", gpu_closed, kOfNode},
    Check{"variables-left-over", variables_left_over},
    Check{"outside-job", outside_job},
    Check{"mask-missing", mask_missing, kNeedsReach},
    Check{"not-enforced", not_enforced, kNeedsReach},
    Check{"graphics-open", graphics_open, kNeedsReach},
    Check{"loop-denied", loop_denied},
    Check{"mask-not-ordinal", mask_not_ordinal},
    Check{"mask-foreign-vendor", mask_foreign_vendor},
    Check{"egl-vendor-missing", egl_vendor_missing, kOfNode},
    Check{"vulkan-driver-missing", vulkan_driver_missing, kOfNode},
    Check{"mig-one-instance", mig_one_instance},
    Check{"fence-escapable", fence_escapable, kNeedsReach},
    Check{"peer-gpu-hidden", peer_gpu_hidden, kNeedsReach},
};

Outcome run(const Check& check, const Case& seen) {
  if (!seen.knows_reach && (check.traits & kNeedsReach) != 0) return {};
  if (seen.is_whole_node && (check.traits & kOfNode) == 0) return {};
  // A shell's variables mean nothing on a machine with no GPU.
  if (seen.node.gpus.empty() && !seen.job && check.run != gpu_without_driver) return {};
  return check.run(seen);
}

}  // namespace

Case::Case(Facts facts) : Facts(std::move(facts)), views(runtime_views(*this)) {}

bool Case::computes_with(Runtime runtime) const {
  const std::vector<GpuRef> refs = grant ? grant->gpus : node.whole_gpus();
  return std::any_of(refs.begin(), refs.end(), [&](const GpuRef& ref) {
    return node[ref.gpu].runtime == runtime && node.reaches(ref);
  });
}

bool Case::needs_libcuda() const {
  const auto is_cudas = [](const Gpu& gpu) { return gpu.runtime == Runtime::cuda; };
  return computes_with(Runtime::cuda) ||
         (is_rays && is_in_job_without_gpu() && std::any_of(node.gpus.begin(), node.gpus.end(), is_cudas));
}

std::vector<GpuRef> Case::gpus_in_use() const {
  if (grant) return grant->gpus;
  std::vector<GpuRef> found;
  for (const RuntimeView& view : views) found.insert(found.end(), view.gpus.begin(), view.gpus.end());
  return found;
}

const GuardedGpu* Case::guarded_gpu(const GpuRef& ref) const {
  const auto found = std::find_if(guarded.begin(), guarded.end(),
                                  [&](const GuardedGpu& one) { return one.gpu.gpu == ref.gpu; });
  return found == guarded.end() ? nullptr : &*found;
}

std::vector<GpuRef> Case::foreign_among(const std::vector<GpuRef>& refs) const {
  std::vector<GpuRef> foreign;
  for (const GpuRef& ref : refs) {
    if (grant && common_gpus({ref}, owned).empty()) foreign.push_back(ref);
  }
  return foreign;
}

std::string Case::subject() const {
  if (is_whole_node) return "a user of this node";
  if (job) return describe(*job);
  return grant && grant->job ? describe(*grant->job) : "this process";
}

std::string Case::names(const std::vector<GpuRef>& refs) const {
  constexpr size_t kMostNames = 8;
  std::vector<std::string> ids;
  for (size_t i = 0; i < std::min(refs.size(), kMostNames); ++i) ids.push_back(short_id(node.id_of(refs[i])));
  if (refs.size() > kMostNames) ids.push_back(text("and {} more", refs.size() - kMostNames));
  return ids.empty() ? "none" : join(ids, ", ");
}

std::string Case::title(const GpuRef& ref) const {
  return text("GPU {} ({})", value_of(ref.gpu), names({ref}));
}

std::vector<Diagnosis> diagnose(const Case& seen) {
  std::vector<Diagnosis> found;
  for (const Check& check : kChecks) {
    Outcome outcome = run(check, seen);
    if (!outcome) continue;
    outcome->id = check.id;
    blame_mode(*outcome, seen.mode);
    found.push_back(std::move(*outcome));
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Diagnosis& a, const Diagnosis& b) { return a.severity > b.severity; });
  return found;
}

std::vector<Runtime> runtimes_to_ask(const Case& seen) {
  const auto stops_them = [&](const Check& check) {
    return (check.traits & kIsFatal) != 0 && is_error(run(check, seen));
  };
  std::vector<Runtime> runtimes;
  if (!seen.knows_reach || !seen.libraries || std::any_of(kChecks.begin(), kChecks.end(), stops_them))
    return runtimes;
  for (const RuntimeView& view : seen.views) {
    const bool has_driver = view.runtime == Runtime::cuda || view.runtime == Runtime::rocm;
    if (has_driver && seen.computes_with(view.runtime) && (!view.gpus.empty() || !view.is_known()))
      runtimes.push_back(view.runtime);
  }
  return runtimes;
}

Remedy ask_for_gpu(const Case& seen) {
  const auto remedy = adviser_for(seen.job).ask_for_gpu;
  return remedy != nullptr ? remedy() : Remedy{Actor::user, "submit the job again, and ask for a GPU"};
}

std::string why_mask_word(std::string_view value) {
  for (const Adviser* adviser : advisers()) {
    if (!value.empty() && adviser->mask_word == value) return std::string(adviser->why_mask_word);
  }
  return "";
}

std::vector<std::string> what_was_checked(const Case& seen) {
  std::vector<std::string> checked;
  if (seen.node.gpus.empty()) return checked;
  if (seen.knows_reach) checked.emplace_back("device nodes");
  if (seen.knows_variables) checked.emplace_back("masks");
  if (seen.libraries && seen.needs_libcuda()) checked.emplace_back("libraries");
  for (const auto& [runtime, answer] : seen.answers)
    checked.push_back(text("{}'s own list", runtime == Runtime::cuda ? "CUDA" : "HIP"));
  if (seen.neighbours) checked.emplace_back("other processes");
  return checked;
}

std::vector<std::string> left_unchecked(const Case& seen) {
  std::vector<std::string> gaps = seen.unchecked;
  for (const RuntimeView& view : seen.views) {
    if (!view.is_known())
      gaps.push_back(text("what {} names: {}", view.masks.back().name, view.masks.back().doubt));
  }
  if (seen.libraries && seen.computes_with(Runtime::cuda)) {
    const Library& cuda = seen.libraries->cuda;
    if (cuda.state == Library::State::usable && !seen.answers.contains(Runtime::cuda) &&
        (cuda.version.empty() || seen.kernel_driver.empty()))
      gaps.push_back(text("whether {} fits the kernel module: no version shows", cuda.path));
  }
  return gaps;
}

}  // namespace gpufence::doctor
