#include "doctor/checks.h"

#include <array>

#include "base/text.h"
#include "doctor/mode.h"

namespace gpufence::doctor {
namespace {

struct Check {
  const char* id;
  Outcome (*run)(const Case&);
  bool needs_reach = true;
};

constexpr std::array kChecks{
    Check{"granted-gpu-blocked", granted_gpu_blocked, false},
    Check{"uvm-unavailable", uvm_unavailable, false},
    Check{"libcuda-missing", libcuda_missing, false},
    Check{"libcuda-empty", libcuda_empty, false},
    Check{"libcuda-stub", libcuda_stub, false},
    Check{"driver-mismatch", driver_mismatch, false},
    Check{"mask-malformed", mask_malformed, false},
    Check{"mask-out-of-range", mask_out_of_range, false},
    Check{"mask-wrong-gpu", mask_wrong_gpu},
    Check{"masks-stacked", masks_stacked},
    Check{"egl-index-wrong", egl_index_wrong, false},
    Check{"outside-job", outside_job, false},
    Check{"mask-missing", mask_missing},
    Check{"not-enforced", not_enforced},
    Check{"graphics-open", graphics_open},
    Check{"loop-denied", loop_denied, false},
    Check{"mask-not-ordinal", mask_not_ordinal, false},
    Check{"mask-foreign-vendor", mask_foreign_vendor, false},
    Check{"egl-vendor-missing", egl_vendor_missing, false},
    Check{"fence-escapable", fence_escapable},
    Check{"peer-gpu-hidden", peer_gpu_hidden},
};

}  // namespace

Case::Case(Facts facts) : Facts(std::move(facts)), views(runtime_views(*this)) {}

bool Case::computes_with(Runtime runtime) const {
  const std::vector<GpuRef> refs = grant ? grant->gpus : node.whole_gpus();
  return std::any_of(refs.begin(), refs.end(), [&](const GpuRef& ref) {
    return node[ref.gpu].runtime == runtime && node.reaches(ref);
  });
}

std::vector<GpuRef> Case::foreign_among(const std::vector<GpuRef>& refs) const {
  std::vector<GpuRef> foreign;
  for (const GpuRef& ref : refs) {
    if (grant && common_gpus({ref}, owned).empty()) foreign.push_back(ref);
  }
  return foreign;
}

std::string Case::subject() const {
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

std::vector<Diagnosis> diagnose(const Case& seen) {
  std::vector<Diagnosis> found;
  if (seen.node.gpus.empty() && !seen.job) return found;
  for (const Check& check : kChecks) {
    Outcome outcome = seen.knows_reach || !check.needs_reach ? check.run(seen) : std::nullopt;
    if (!outcome) continue;
    outcome->id = check.id;
    blame_mode(*outcome, seen.mode);
    found.push_back(std::move(*outcome));
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Diagnosis& a, const Diagnosis& b) { return a.severity > b.severity; });
  return found;
}

std::vector<std::string> left_unchecked(const Case& seen) {
  std::vector<std::string> gaps = seen.unchecked;
  for (const RuntimeView& view : seen.views) {
    if (!view.is_known())
      gaps.push_back(text("what {} names: {}", view.masks.back().name, view.masks.back().doubt));
  }
  if (seen.libraries && seen.computes_with(Runtime::cuda)) {
    const Library& cuda = seen.libraries->cuda;
    if (cuda.state == Library::State::usable && (cuda.version.empty() || seen.kernel_driver.empty()))
      gaps.push_back(text("whether {} fits the kernel module: no version shows", cuda.path));
  }
  return gaps;
}

}  // namespace gpufence::doctor
