// The parts of Slurm's entry in the table of tools.
#pragma once

#include "schedulers/tools.h"

namespace gpufence {

Result<std::string> slurm_setup();
Result<void> slurm_check();
Result<std::string> ssh_setup();
Result<void> ssh_check();
extern const lint::Linter kSlurmLinter;
extern const doctor::Adviser kSlurmAdviser;
extern const Stepper kSlurmStepper;
Result<std::vector<RunningJob>> slurm_jobs_here(const Node& node, const Environment& environment,
                                                JobMemo& memo);

}  // namespace gpufence
