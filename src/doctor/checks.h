// The checks: pure functions of the facts. Each has one line in the table in checks.cpp.
#pragma once

#include "doctor/diagnosis.h"
#include "doctor/masks.h"

namespace gpufence::doctor {

struct Case : Facts {
  explicit Case(Facts facts);

  std::vector<RuntimeView> views;

  // Whether it is meant to compute with that runtime, and can reach a GPU for it.
  bool computes_with(Runtime runtime) const;
  // Whether it would load libcuda: also Ray in a job that asked for no GPU, which has that fault next.
  bool needs_libcuda() const;
  bool is_in_job_without_gpu() const { return job && grant && grant->gpus.empty() && owned.empty(); }
  // Whether a job or gpufence says which GPUs it is to use.
  bool has_own_grant() const { return grant && (job || granted_by_gpufence); }
  // Its granted GPUs; with no grant, those that its programs will find.
  std::vector<GpuRef> gpus_in_use() const;
  const GuardedGpu* guarded_gpu(const GpuRef& ref) const;
  // The part of `refs` that is outside its grant's job or lease. Empty where it has no grant.
  std::vector<GpuRef> foreign_among(const std::vector<GpuRef>& refs) const;
  // "TITLE job 7", or "this process".
  std::string subject() const;
  // "GPU-24a2cfec, GPU-35a012ac", or "none". An index would not say from where it counts.
  std::string names(const std::vector<GpuRef>& refs) const;
  // "GPU 2 (GPU-35a012ac)", with the index of the report's table.
  std::string title(const GpuRef& ref) const;
};

// Errors first, then warnings, then notes.
std::vector<Diagnosis> diagnose(const Case& seen);
// Those that it is meant to compute with. None where a rule already shows that they cannot start.
std::vector<Runtime> runtimes_to_ask(const Case& seen);
// What an "ok" rests on.
std::vector<std::string> what_was_checked(const Case& seen);
// Facts::unchecked, and what the checks had to leave out.
std::vector<std::string> left_unchecked(const Case& seen);

using Outcome = std::optional<Diagnosis>;
inline bool is_error(const Outcome& outcome) {
  return outcome && outcome->severity == Severity::error;
}

// What a user does who needs a GPU, in a job that has none.
Remedy ask_for_gpu(const Case& seen);
// Why a scheduler wrote that value into a mask; empty for any other value.
std::string why_mask_word(std::string_view value);

// check_access.cpp
Outcome granted_gpu_blocked(const Case& seen);
Outcome gpu_closed(const Case& seen);
Outcome uvm_unavailable(const Case& seen);
Outcome gpu_guarded(const Case& seen);

// check_hardware.cpp
Outcome gpu_unusable(const Case& seen);
Outcome gpu_without_driver(const Case& seen);
Outcome mig_no_instance(const Case& seen);
Outcome mig_one_instance(const Case& seen);
Outcome fabric_manager_missing(const Case& seen);

// check_driver.cpp
Outcome driver_failed(const Case& seen);
Outcome driver_disagrees(const Case& seen);
Outcome gpu_busy(const Case& seen);
Outcome mps_foreign(const Case& seen);
// The status with which CUDA would not start, or 0.
int cuda_status(const Case& seen);
inline constexpr int kCudaStub = 34, kCudaNoFabric = 802, kCudaMismatch = 803, kCudaNoCompat = 804;

// check_devices.cpp
Outcome job_without_gpu(const Case& seen);
Outcome not_enforced(const Case& seen);
Outcome graphics_open(const Case& seen);
Outcome loop_denied(const Case& seen);
Outcome outside_job(const Case& seen);
Outcome fence_escapable(const Case& seen);
Outcome peer_gpu_hidden(const Case& seen);

// check_variables.cpp
Outcome variables_left_over(const Case& seen);
Outcome mask_missing(const Case& seen);
Outcome mask_out_of_range(const Case& seen);
Outcome mask_wrong_gpu(const Case& seen);
Outcome mask_malformed(const Case& seen);
Outcome mask_not_ordinal(const Case& seen);
Outcome masks_stacked(const Case& seen);
Outcome mask_foreign_vendor(const Case& seen);
Outcome egl_index_wrong(const Case& seen);

// check_libraries.cpp
Outcome libcuda_missing(const Case& seen);
Outcome libcuda_empty(const Case& seen);
Outcome libcuda_stub(const Case& seen);
Outcome driver_mismatch(const Case& seen);
Outcome egl_vendor_missing(const Case& seen);
Outcome vulkan_driver_missing(const Case& seen);

}  // namespace gpufence::doctor
