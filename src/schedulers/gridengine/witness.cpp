#include "schedulers/witness.h"

namespace gpufence {

const Witness& gridengine_witness() {
  static constexpr Witness kWitness{.name = "gridengine", .title = "Grid Engine"};
  return kWitness;
}

}  // namespace gpufence
