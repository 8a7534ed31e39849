// The lines that Slurm's daemons refuse to start with. Unknown keys pass: they depend on the version.
#pragma once

#include <optional>

#include "schedulers/slurm/conf_file.h"
#include "schedulers/slurm/lint/files.h"

namespace gpufence::lint {

std::optional<Fault> slurm_syntax_fault(const SlurmLine& line, const KnownFile& kind);

}  // namespace gpufence::lint
