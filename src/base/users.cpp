#include "base/users.h"

#include <pwd.h>

#include <vector>

#include "base/text.h"

namespace gpufence {

std::string user_name(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> buffer(16384);
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
}

std::optional<uid_t> uid_of(const std::string& name) {
  const passwd* user = getpwnam(name.c_str());
  return user != nullptr ? user->pw_uid : parse_number<uid_t>(name);
}

}  // namespace gpufence
