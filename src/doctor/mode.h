// Where the mode keeps the adapters from fencing, setting one up again would not help.
#pragma once

#include "doctor/diagnosis.h"
#include "formats/config.h"

namespace gpufence::doctor {

// Outside "enforce" mode, puts the mode in the place of any advice to set up an adapter.
void blame_mode(Diagnosis& found, Mode mode);

}  // namespace gpufence::doctor
