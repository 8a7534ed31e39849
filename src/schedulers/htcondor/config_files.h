// HTCondor's configuration files, read in the order in which its daemons read them. No command is ever run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"
#include "schedulers/htcondor/macros.h"

namespace gpufence {

struct CondorConfig {
  // For example settings.get("USER_JOB_WRAPPER", "STARTER"). Of HTCondor's templates and defaults, it holds
  // only those about GPUs.
  CondorMacros settings;
  std::optional<Fault> fault;  // with one, `settings` has what came before it
};

// Reads each path (a file, or a folder like config.d), and then what LOCAL_CONFIG_DIR and LOCAL_CONFIG_FILE
// name. What it has to leave out, such as an included command, goes to sources.gaps().
CondorConfig read_condor_config(const std::vector<std::string>& paths, Sources& sources);

// This node's first file: CONDOR_CONFIG, else the first of the usual places that has one.
std::optional<std::string> find_condor_config();

// The items of a value that is a list, separated by commas or spaces.
std::vector<std::string> condor_list(std::string_view value);

}  // namespace gpufence
