#include "schedulers/witness.h"

namespace gpufence {

const Witness& pbs_witness() {
  static constexpr Witness kWitness{
      .name = "pbs", .title = "PBS", .daemon = "pbs_mom", .unit = "pbs.service", .has_adapter = true};
  return kWitness;
}

}  // namespace gpufence
