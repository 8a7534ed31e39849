#include "schedulers/witness.h"

namespace gpufence {

const Witness& htcondor_witness() {
  static constexpr Witness kWitness{.name = "htcondor", .title = "HTCondor", .starter = "condor_starter"};
  return kWitness;
}

}  // namespace gpufence
