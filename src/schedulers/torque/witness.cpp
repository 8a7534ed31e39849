#include "schedulers/witness.h"

namespace gpufence {

const Witness& torque_witness() {
  static constexpr Witness kWitness{.name = "torque",
                                    .title = "Torque",
                                    .daemon = "pbs_mom",
                                    .unit = "pbs_mom.service",
                                    .has_adapter = true};
  return kWitness;
}

}  // namespace gpufence
