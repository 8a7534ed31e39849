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
  // The part of `refs` that is outside its grant's job or lease. Empty where it has no grant.
  std::vector<GpuRef> foreign_among(const std::vector<GpuRef>& refs) const;
  // "TITLE job 7", or "this process".
  std::string subject() const;
  // "GPU-24a2cfec, GPU-35a012ac", or "none". An index would not say from where it counts.
  std::string names(const std::vector<GpuRef>& refs) const;
};

// Errors first, then warnings, then notes.
std::vector<Diagnosis> diagnose(const Case& seen);
// Facts::unchecked, and what the checks had to leave out.
std::vector<std::string> left_unchecked(const Case& seen);

using Outcome = std::optional<Diagnosis>;

// check_devices.cpp
Outcome not_enforced(const Case& seen);
Outcome graphics_open(const Case& seen);
Outcome granted_gpu_blocked(const Case& seen);
Outcome uvm_unavailable(const Case& seen);
Outcome loop_denied(const Case& seen);
Outcome outside_job(const Case& seen);
Outcome fence_escapable(const Case& seen);
Outcome peer_gpu_hidden(const Case& seen);

// check_variables.cpp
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

}  // namespace gpufence::doctor
