// The folder in which sge_execd tells a shepherd what to start: active_jobs/JOB.TASK, or for a parallel task
// a folder inside that. Only Grid Engine's own account can write there before the shepherd starts.
#pragma once

#include "process/environment.h"
#include "schedulers/gridengine/share.h"

namespace gpufence::gridengine {

class ActiveJob {
 public:
  static Result<ActiveJob> read(const std::string& folder);

  const std::string& spool() const { return spool_; }
  const Seat& seat() const { return seat_; }
  // "55", or "55.3" for a task of an array.
  std::string id() const;
  // From the file `config`. Empty where it is not there.
  std::string setting(std::string_view name) const;
  // The job's owner chose most of it.
  const Environment& environment() const { return environment_; }

  Result<void> change_settings(const std::vector<VariableChange>& changes) const;
  Result<void> change_variables(const std::vector<VariableChange>& changes) const;

 private:
  Result<void> rewrite(const std::string& name, std::string_view content,
                       const std::vector<VariableChange>& changes) const;

  std::string folder_, spool_, settings_, variables_;
  Seat seat_;
  Environment environment_;
};

}  // namespace gpufence::gridengine
