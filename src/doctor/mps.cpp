#include "doctor/mps.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "node/masks.h"

namespace gpufence::doctor {
namespace {

// The daemon's socket is of another type, so the kernel refuses this one before the daemon hears of it. Its
// error tells a live socket from one that was left behind.
bool is_listened_on(const std::string& path) {
  const Result<Fd> pinned = open_file(path, O_PATH | O_NOFOLLOW);
  const Fd probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!pinned || !probe) return false;
  sockaddr_un address{.sun_family = AF_UNIX};
  text("/proc/self/fd/{}", pinned->get()).copy(address.sun_path, sizeof address.sun_path - 1);
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno == EPROTOTYPE;
}

// In a user namespace every other user shows as nobody, who may be the caller too. Only an owner is granted
// O_NOATIME.
bool is_callers(const std::string& path, uid_t shown_owner, uid_t uid) {
  constexpr uid_t kNobody = 65534;
  if (shown_owner != uid) return false;
  return uid != kNobody || open_file(std::string(parent_path(path)), O_RDONLY | O_DIRECTORY | O_NOATIME);
}

}  // namespace

void collect_mps(const Root& root, Facts& facts) {
  const std::string socket = mps_socket([&](std::string_view name) { return facts.variable(name); });
  const auto status = root.status(socket);
  facts.uses_mps = status && S_ISSOCK(status->st_mode);
  if (!status || !facts.uses_mps) return;
  const std::string path = root.prefix() + root.resolve(socket).value_or(socket);
  if (!is_callers(path, status->st_uid, facts.process.uid) && is_listened_on(path))
    facts.foreign_mps_socket = socket;
}

}  // namespace gpufence::doctor
