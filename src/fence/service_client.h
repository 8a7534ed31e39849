// Asking the root service. The code of an error is ECONNREFUSED where no service runs.
#pragma once

#include "base/fd.h"
#include "fence/service_protocol.h"
#include "plan/plan.h"

namespace gpufence {

// One request, which may get several answers. The code is ECONNRESET where the service hangs up.
class ServiceCall {
 public:
  static constexpr int64_t kPatienceMs = 30'000;

  static Result<ServiceCall> start(Json request);
  // The code is ETIMEDOUT past the limit.
  Result<Json> next_answer(int64_t limit_ms = kPatienceMs) const;

 private:
  explicit ServiceCall(Fd connection) : connection_(std::move(connection)) {}

  Fd connection_;
};

// For a request with one answer. Asks again if the service is restarted meanwhile.
Result<Json> ask_service(const Json& request);

// Has the calling process, which must have one thread, fenced to the plan. The caller still verifies the
// fence. `details` are further keys of the request. The code is EBUSY where another device program allows no
// second one.
Result<FenceKind> ask_service_for_fence(const Plan& plan, const Json& details);

// Whether the service greets a caller. Asks for nothing.
Result<void> greet_service();

}  // namespace gpufence
