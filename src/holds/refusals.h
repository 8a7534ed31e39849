// How many starts the adapters have refused since the boot, or in "report" mode would have refused.
#pragma once

#include "formats/config.h"
#include "holds/ledger.h"

namespace gpufence {

// The count is this file's size, so that adding one needs no lock.
std::string refusals_path(const Ledger& ledger, Mode mode);
// Does nothing for anyone but root.
void count_refusal(const Ledger& ledger, Mode mode);

}  // namespace gpufence
