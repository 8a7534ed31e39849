// What the PAM module's helper asks of a scheduler: which job a login belongs to.
#pragma once

#include <functional>

#include "holds/admit.h"
#include "plan/grant.h"
#include "process/process.h"

namespace gpufence {

struct Login {
  std::string user;
  // The process that the shell or command will descend from, with the user's uid. Its variables are PAM's.
  // Under pam_env the user can write those, so they only ever choose among that user's jobs.
  Process process;
  std::vector<std::string> arguments;  // of the PAM line
};

struct LoginJob {
  Grant grant;          // with no job, it has no GPU
  Admission admission;  // of the caller, with the login's process as its leader
  std::string greeting;
  // Called once the login is admitted. The code is ESRCH where the job has ended meanwhile. May be null.
  std::function<Result<void>()> confirm;
};

}  // namespace gpufence
