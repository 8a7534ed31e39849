#include "schedulers/witness.h"

namespace gpufence {

const Witness& htcondor_witness() {
  static constexpr Witness kWitness{.name = "htcondor",
                                    .title = "HTCondor",
                                    .starter = "condor_starter",
                                    .daemon = "condor_startd",
                                    .unit = "condor.service",
                                    .has_adapter = true,
                                    .scatters_jobs = true};
  return kWitness;
}

}  // namespace gpufence
