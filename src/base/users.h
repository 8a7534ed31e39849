// The user database. A look-up can go to the network, so the launch path makes none.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace gpufence {

// The login name, or the number where there is none.
std::string user_name(uid_t uid);
// For a login name, or a number.
std::optional<uid_t> uid_of(const std::string& name);

}  // namespace gpufence
