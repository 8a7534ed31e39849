#include "service/listener.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/files.h"
#include "fence/service_client.h"
#include "process/environment.h"

namespace gpufence {
namespace {

constexpr int kFirstPassedDescriptor = 3;

Result<Fd> adopt_passed_socket() {
  Fd passed(kFirstPassedDescriptor);
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(passed.get(), SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET) {
    return fail("the socket that systemd passed is of the wrong kind")
        .hint("the unit needs ListenSequentialPacket=");
  }
  if (fcntl(passed.get(), F_SETFL, O_NONBLOCK) != 0)
    return fail_errno("cannot use the socket that systemd passed");
  return passed;
}

// The socket gets its name only when it is ready, so a client never meets a half-made one.
Result<Fd> bind_new_socket() {
  if (greet_service()) return fail("the service is already running, on {}", kServiceSocket);
  TRY(make_directories(std::string(parent_path(kServiceSocket)), 0755));
  const std::string draft = text("{}.new", kServiceSocket);
  sockaddr_un address = service_address();
  draft.copy(address.sun_path, sizeof address.sun_path - 1);
  unlink(draft.c_str());
  Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener || bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(draft.c_str(), 0666) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      rename(draft.c_str(), kServiceSocket) != 0) {
    return fail_errno("cannot listen on {}", kServiceSocket);
  }
  return listener;
}

}  // namespace

Result<Fd> open_listener() {
  const Environment environment = Environment::current();
  const bool was_passed =
      environment.get("LISTEN_PID") == std::to_string(getpid()) && environment.get("LISTEN_FDS") == "1";
  return was_passed ? adopt_passed_socket() : bind_new_socket();
}

}  // namespace gpufence
