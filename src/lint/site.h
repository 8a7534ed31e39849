// Everything that the rules look at. Collecting it is the only reading that lint does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/apptainer.h"
#include "formats/pam.h"
#include "formats/toml.h"
#include "lint/inputs.h"
#include "lint/slurm_facts.h"
#include "schedulers/htcondor/macros.h"
#include "schedulers/pbs/hook_config.h"

namespace gpufence::lint {

struct ToolkitConfig {
  std::string path;
  std::vector<TomlSetting> settings;
};

// A part is empty where its file is absent or has a fault.
struct Site {
  std::optional<SlurmFacts> slurm;
  std::vector<PamModule> sshd_stack;
  std::optional<PbsHookConfig> pbs;
  std::optional<CondorMacros> condor;
  std::optional<ApptainerConfig> apptainer;
  std::optional<ApptainerConfig> singularity;
  std::optional<ToolkitConfig> toolkit;

  std::vector<Fault> faults;
  std::vector<Fault> gaps;
  std::vector<std::string> files;  // all that were read
};

Site collect_site(const SiteFiles& files);

}  // namespace gpufence::lint
