// The passes that go by who someone is.
#pragma once

#include <functional>

#include "holds/observed.h"

namespace gpufence::monitor {

using UserLookUp = std::function<std::optional<uid_t>(const std::string& name)>;

// For the accounts below UID_MIN, from the text of login.defs.
Pass system_accounts(std::string_view login_defs);
// For `guard_exempt_users`, and for the ranges in the text of /etc/subuid. A name may be a number.
std::vector<Pass> named_accounts(const std::vector<std::string>& exempt, std::string_view subuid,
                                 const UserLookUp& look_up);

// All of those for this machine. The user database may be slow or away, so `memo` keeps the answer.
std::vector<Pass> account_passes(const std::vector<std::string>& exempt, Json& memo);

// For those who are logged in at a seat, on each GPU that drives a display. `seats` is logind's folder.
std::vector<Pass> seat_passes(const Node& node, const std::string& seats = "/run/systemd/seats");

}  // namespace gpufence::monitor
