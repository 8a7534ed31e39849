// Which Slurm job an ssh login belongs to.
#pragma once

#include "schedulers/login.h"

namespace gpufence {

// The job that pam_slurm_adopt chose, or else the user's newest running job that has GPUs here, or else the
// newest. Root only.
Result<LoginJob> slurm_job_of_login(Site& site, const Login& login);

}  // namespace gpufence
