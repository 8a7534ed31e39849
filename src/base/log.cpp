#include "base/log.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/printable.h"

namespace gpufence {

// syslog(3) would keep a descriptor, and share its name and facility with the host program.
void log_line(int level, std::string_view line) {
  const std::string record = text("<{}>gpufence[{}]: {}\n", LOG_DAEMON | level, getpid(), printable(line));
  const sockaddr_un address{AF_UNIX, "/dev/log"};
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) {
    const Fd log(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (connect(log.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      send(log.get(), record.data(), record.size(), MSG_NOSIGNAL);
      return;
    }
    if (errno != EPROTOTYPE) return;
  }
}

void log_error(std::string_view subject, const Error& error) {
  std::string line = text("{}: {}", subject, error.message);
  for (const std::string& hint : error.hints) line += "; " + hint;
  log_line(LOG_ERR, line);
}

void log_failure(std::string_view subject, const Result<void>& outcome) {
  if (!outcome) log_error(subject, outcome.error());
}

}  // namespace gpufence
