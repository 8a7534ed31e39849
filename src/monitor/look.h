// Finding out what the guard and the queue go by.
#pragma once

#include "holds/observed.h"
#include "holds/site.h"

namespace gpufence {

// `earlier` is the last look's result.
Result<Observed> look(const Site& site, const Observed& earlier, Occasion occasion);

}  // namespace gpufence
