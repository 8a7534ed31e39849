#include "schedulers/witness.h"

namespace gpufence {

const Witness& torque_witness() {
  static constexpr Witness kWitness{
      .name = "torque", .title = "Torque", .daemon = "pbs_mom", .unit = "pbs_mom.service"};
  return kWitness;
}

}  // namespace gpufence
