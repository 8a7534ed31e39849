// Slurm's rules, and what they look at.
#pragma once

#include "formats/pam.h"
#include "schedulers/slurm/lint/facts.h"

namespace gpufence::lint {

// A part is empty where its file is absent or has a fault.
struct SlurmSite {
  std::optional<SlurmFacts> slurm;
  std::vector<PamModule> sshd_stack;
};

void apply_cluster_rules(const SlurmSite& site, Inspection& inspection);
void apply_gres_rules(const SlurmSite& site, Inspection& inspection);

}  // namespace gpufence::lint
