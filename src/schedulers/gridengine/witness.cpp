#include "schedulers/witness.h"

namespace gpufence {

const Witness& gridengine_witness() {
  static constexpr Witness kWitness{.name = "gridengine",
                                    .title = "Grid Engine",
                                    .daemon = "sge_execd",
                                    .unit = "gridengine-exec.service",
                                    .has_adapter = true};
  return kWitness;
}

}  // namespace gpufence
