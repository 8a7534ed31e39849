#include "schedulers/witness.h"

namespace gpufence {

const Witness& torque_witness() {
  static constexpr Witness kWitness{.name = "torque", .title = "Torque"};
  return kWitness;
}

}  // namespace gpufence
