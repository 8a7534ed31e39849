// What the PAM module does, as root, in the process that the login's shell or command will descend from.
#pragma once

#include <functional>

#include "base/result.h"
#include "process/environment.h"

namespace gpufence {

struct Login {
  std::string user;
  uid_t uid = 0;
  std::function<bool(const std::string& group)> is_in_group;
  // PAM's. Under pam_env the user can write to it, so it only ever chooses among that user's jobs.
  Environment environment;
  // Where Slurm is, from the module's arguments; empty for the usual places.
  std::string slurm_bin, slurm_conf;
};

struct FencedLogin {
  std::vector<VariableChange> variables;
  std::string greeting;  // for an interactive login; may be empty
};

// Fences the calling process to the GPUs of the user's Slurm job, or to none. The job is the one that
// pam_slurm_adopt chose, or else the user's running job with the highest id. Changes nothing for root, for
// the exempt group, or where the mode is not "enforce". After an error the login must not go ahead.
Result<FencedLogin> fence_login(const Login& login);

}  // namespace gpufence
