// Closing a GPU renumbers the rest, so the guard must close nothing to a scheduler's job that has no fence.
#pragma once

#include "holds/observed.h"
#include "holds/site.h"

namespace gpufence::monitor {

// Sets `scheduler` and `why_no_guard`, and adds passes for the jobs that run unfenced, and where a scheduler
// has no adapter, for those that it has yet to start. `memo` is kept between looks.
void spare_unfenced_jobs(const Site& site, const std::vector<Hold>& holds, Json& memo, Observed& observed);

}  // namespace gpufence::monitor
