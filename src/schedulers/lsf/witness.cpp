#include "schedulers/witness.h"

namespace gpufence {

const Witness& lsf_witness() {
  static constexpr Witness kWitness{
      .name = "lsf", .title = "LSF", .daemon = "sbatchd", .unit = "lsfd.service", .scatters_jobs = true};
  return kWitness;
}

}  // namespace gpufence
