#include "schedulers/witness.h"

namespace gpufence {

const Witness& pbs_witness() {
  static constexpr Witness kWitness{.name = "pbs", .title = "PBS"};
  return kWitness;
}

}  // namespace gpufence
