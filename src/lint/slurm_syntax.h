// The lines that Slurm's daemons refuse to start with. Unknown keys pass: they depend on the version.
#pragma once

#include <optional>

#include "lint/inputs.h"
#include "schedulers/slurm/conf_file.h"

namespace gpufence::lint {

std::optional<Fault> slurm_syntax_fault(const SlurmLine& line, FileKind kind);

}  // namespace gpufence::lint
