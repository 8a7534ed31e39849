#include "plan/grant.h"

#include "base/format.h"

namespace gpufence {

std::string describe(const Job& job) {
  if (job.title.empty()) return text("job {}", job.id);
  return job.id.empty() ? text("this {} job", job.title) : text("{} job {}", job.title, job.id);
}

}  // namespace gpufence
