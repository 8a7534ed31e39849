// What the adapters share around `admit`. An adapter may run inside a scheduler's daemon, so nothing here
// leaves a descriptor open or changes the process's state.
#pragma once

#include <functional>

#include "base/barrier.h"
#include "base/log.h"
#include "formats/last_good_config.h"
#include "holds/admit.h"
#include "plan/grant.h"
#include "process/process.h"

namespace gpufence {

// Reads the settings afresh, so that a change of mode needs no restart. A slip in a file must neither change
// the mode nor fail every job in the queue, so it is only logged.
LastGoodConfig read_adapter_settings();

// This machine as it is now. The inventory may be empty, if it cannot be read and `needs_node` is false.
Result<Site> open_site(const Config& config, bool needs_node = true);

// Opens the site for `work`, which finds out what to admit. In "off" mode nothing is read and `work` is not
// called. In "report" mode its failure is only logged, after "report: " and `if_refused`, unless that is
// empty.
Result<void> as_mode_says(const Config& config, std::string_view if_refused,
                          const std::function<Result<void>(Site&)>& work);

// The changes to the environment of a job's process, which is to use grant.gpus and can open `visible`.
std::vector<VariableChange> job_variables(const Site& site, const Grant& grant,
                                          const std::vector<GpuRef>& visible, FenceKind fence,
                                          const Process& process);

// For the cgroups of a job that has been released, in which a login may stay: closes every GPU to whoever is
// left there, and removes those that are empty.
Result<void> shut_out(const Site& site, std::vector<Cgroup> cgroups);

// Kills all that is in a cgroup of our making, and removes it. Any other cgroup is left to whoever made it.
Result<void> clear_cgroup(const Cgroup& cgroup);

}  // namespace gpufence
