// The system log, for code that runs inside a daemon. Nothing here waits, or leaves a descriptor open.
#pragma once

#include <sys/syslog.h>

#include "base/result.h"

namespace gpufence {

// One printable line, as "gpufence[PID]". `level` is LOG_ERR or the like. Silent where there is no syslog.
void log_line(int level, std::string_view line);
// "`subject`: message; hint; hint".
void log_error(std::string_view subject, const Error& error);
// For a step whose failure stops nothing.
void log_failure(std::string_view subject, const Result<void>& outcome);

}  // namespace gpufence
