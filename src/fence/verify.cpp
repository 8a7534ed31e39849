#include "fence/verify.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "node/discover.h"

namespace gpufence {
namespace {

// A runtime may have covered the path with /dev/null.
bool is_something_else(const DeviceNode& device, const Plan& plan) {
  struct stat status {};
  return stat(device.path.c_str(), &status) == 0 &&
         (!S_ISCHR(status.st_mode) || !plan.closes({major(status.st_rdev), minor(status.st_rdev)}));
}

}  // namespace

Result<void> verify_closed(const Plan& plan) {
  for (const DeviceNode& device : plan.closed_nodes) {
    const Verdict verdict = verdict_on(device.path);
    if (verdict == Verdict::unknown) return fail_errno("cannot confirm that {} is closed", device.path);
    if (verdict == Verdict::open && !is_something_else(device, plan)) {
      return fail("the fence does not hold: {} can still be opened", device.path);
    }
  }
  return {};
}

Result<void> verify_fence(const Plan& plan) {
  TRY(verify_closed(plan));
  for (const DeviceNode& device : plan.needed_nodes) {
    if (verdict_on(device.path) != Verdict::open) {
      return fail("{} was granted, but cannot be opened inside the fence", device.path);
    }
  }
  return {};
}

}  // namespace gpufence
