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
// Also for a site in which no node has GPUs.
void apply_offer_rule(const SlurmFacts& facts, Inspection& inspection);
// Only for the files of the node where lint runs.
void apply_card_rules(const SlurmFacts& facts, Inspection& inspection);
void apply_gres_rules(const SlurmSite& site, Inspection& inspection);

}  // namespace gpufence::lint
