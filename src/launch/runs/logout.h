// Whether systemd will end a detached process when its user logs out.
#pragma once

#include "process/process.h"

namespace gpufence {

// A warning for its owner, if so.
std::optional<Error> danger_at_logout(const Process& process);

// Whether logind ends this user's sessions with all their processes. `settings` is the text of logind.conf
// and then of each drop-in, in the order in which logind reads them.
bool logind_kills(std::string_view settings, std::string_view user);

}  // namespace gpufence
