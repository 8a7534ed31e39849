#include "schedulers/witness.h"

namespace gpufence {

const Witness& lsf_witness() {
  static constexpr Witness kWitness{.name = "lsf", .title = "LSF"};
  return kWitness;
}

}  // namespace gpufence
