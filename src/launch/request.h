// From what a caller asks for to the GPUs that it gets: its job's, some that it names, or some that it
// leases.
#pragma once

#include <functional>
#include <memory>

#include "launch/leases/lease.h"
#include "schedulers/jobs.h"

namespace gpufence {

inline constexpr size_t kAllGpus = SIZE_MAX;

enum class Intent {
  look,      // at GPUs that the caller has or names; no lease is involved
  rehearse,  // as `launch`, but takes nothing and never waits
  launch,
};

// With neither ids nor a count: the job's GPUs, or outside a job one free GPU.
struct Request {
  std::optional<std::string> gpu_ids;
  std::optional<std::string> job_id;
  std::optional<size_t> count;  // at least 1, or kAllGpus
  Intent intent = Intent::look;

  // As in LeaseRequest.
  size_t command_words = 0;
  std::optional<int64_t> wait_ms;
  std::function<void(const Error&)> on_wait, on_warning;
  RunTerms terms;
  std::function<void()> on_queued;
  // For a launch, once the request is known to be possible and before it takes a place. It may wait.
  std::function<Result<void>(const Grant&)> before_queue;
};

struct Obtained {
  Grant grant;
  std::shared_ptr<const Lease> lease;  // null where none was needed
};

// For the calling process, on its own word. After a wait, `node` is read again.
Result<Obtained> obtain_gpus(Node& node, const Process& self, const Request& request);

}  // namespace gpufence
