#include "schedulers/slurm/witness.h"

#include "base/text.h"

namespace gpufence {

bool is_in_slurm_tree(std::string_view path) {
  const auto parts = split(path, '/');
  return std::any_of(parts.begin(), parts.end(), [](std::string_view part) {
    return part == "slurm" || part.starts_with("slurm_") || part.ends_with("slurmstepd.scope");
  });
}

const Witness& slurm_witness() {
  static constexpr Witness kWitness{.name = "slurm",
                                    .title = "Slurm",
                                    .manages = is_in_slurm_tree,
                                    .daemon = "slurmd",
                                    .unit = "slurmd.service",
                                    .has_adapter = true};
  return kWitness;
}

}  // namespace gpufence
