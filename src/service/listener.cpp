#include "service/listener.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "fence/service_protocol.h"

namespace gpufence {
namespace {

constexpr int kFirstPassedDescriptor = 3;

std::string_view variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

const sockaddr* plain(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

Result<Fd> adopt_passed_socket() {
  Fd passed(kFirstPassedDescriptor);
  int type = 0;
  socklen_t size = sizeof type;
  if (getsockopt(passed.get(), SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET)
    return fail("the socket that systemd passed is of the wrong kind")
        .hint("the unit needs ListenSequentialPacket=");
  if (fcntl(passed.get(), F_SETFL, O_NONBLOCK) != 0)
    return fail_errno("cannot use the socket that systemd passed");
  return passed;
}

// The socket gets its name only when it is ready, so a client never meets a half-made one.
Result<Fd> bind_new_socket() {
  sockaddr_un address = service_address();
  Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(listener.get(), plain(address), sizeof address) == 0 || errno == EAGAIN)
    return fail("the service is already running, on {}", kServiceSocket);
  TRY(make_directories(std::string(parent_path(kServiceSocket)), 0755));
  const std::string draft = text("{}.new", kServiceSocket);
  draft.copy(address.sun_path, sizeof address.sun_path - 1);
  unlink(draft.c_str());
  if (bind(listener.get(), plain(address), sizeof address) != 0 || chmod(draft.c_str(), 0666) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0 || rename(draft.c_str(), kServiceSocket) != 0)
    return fail_errno("cannot listen on {}", kServiceSocket);
  return listener;
}

}  // namespace

Result<Fd> open_listener() {
  const bool was_passed = variable("LISTEN_PID") == std::to_string(getpid()) && variable("LISTEN_FDS") == "1";
  return was_passed ? adopt_passed_socket() : bind_new_socket();
}

void tell_systemd_of_readiness() {
  constexpr std::string_view kReady = "READY=1";
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = variable("NOTIFY_SOCKET").copy(address.sun_path, sizeof address.sun_path - 1);
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';
  const Fd notify(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(notify.get(), kReady.data(), kReady.size(), MSG_NOSIGNAL, plain(address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + size));
}

}  // namespace gpufence
