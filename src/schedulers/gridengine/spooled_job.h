// Son of Grid Engine tells a job nothing of what it asked for. But sge_execd keeps a copy of each job that it
// runs, and reading that takes a thousandth of the time that qstat takes.
#pragma once

#include "schedulers/gridengine/share.h"

namespace gpufence::gridengine {

// The hard requests in such a copy. An error for any layout but that of release 8.1.
Result<std::vector<ResourceRequest>> parse_spooled_job(std::string_view content, uint32_t job);

// `spool` is sge_execd's folder for this host.
Result<std::vector<ResourceRequest>> read_spooled_job(std::string_view spool, const Seat& seat);

}  // namespace gpufence::gridengine
