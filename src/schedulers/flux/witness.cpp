#include "schedulers/witness.h"

namespace gpufence {

const Witness& flux_witness() {
  static constexpr Witness kWitness{.name = "flux", .title = "Flux", .has_adapter = true};
  return kWitness;
}

}  // namespace gpufence
