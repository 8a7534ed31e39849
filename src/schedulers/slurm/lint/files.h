// The files that bear on Slurm's GPUs. Of sshd's PAM file, only its part in adopting logins matters.
#pragma once

#include "schedulers/linter.h"

namespace gpufence::lint {

extern const KnownFile kSlurmConf;
extern const KnownFile kGresConf;
extern const KnownFile kCgroupConf;
extern const KnownFile kPlugstackConf;

}  // namespace gpufence::lint
