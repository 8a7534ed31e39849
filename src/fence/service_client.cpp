#include "fence/service_client.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/subprocess.h"

namespace gpufence {
namespace {

constexpr int kTimeLimitS = 30;

Error hung_up() {
  return fail("the service hung up").with_code(ECONNRESET);
}

Error too_slow() {
  return fail("the service gave no answer within {} s", kTimeLimitS).with_code(ETIMEDOUT);
}

Result<Fd> connect_to_service() {
  Fd socket_fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const timeval limit{kTimeLimitS, 0};
  if (!socket_fd || setsockopt(socket_fd.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0) {
    return fail_errno("cannot make a socket");
  }
  const sockaddr_un address = service_address();
  if (TEMP_FAILURE_RETRY(
          connect(socket_fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) == 0) {
    return socket_fd;
  }
  if (errno == ENOENT || errno == ECONNREFUSED)
    return fail("the service is not running").with_code(ECONNREFUSED);
  return errno == EAGAIN ? too_slow() : fail_errno("cannot connect to {}", kServiceSocket);
}

Result<std::string> receive(const Fd& socket_fd) {
  pollfd wait{socket_fd.get(), POLLIN, 0};
  const long ready = TEMP_FAILURE_RETRY(poll(&wait, 1, kTimeLimitS * 1000));
  if (ready <= 0) return ready == 0 ? too_slow() : fail_errno("cannot wait for the service");
  std::string packet(8192, '\0');
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_fd.get(), packet.data(), packet.size(), 0));
  if (size <= 0) return hung_up();
  packet.resize(size);
  return packet;
}

Result<CgroupFence> ask_once(const ServiceRequest& request) {
  const Fd socket_fd = TRY(connect_to_service());
  const std::string packet = encode_request(request, TRY(decode_challenge(TRY(receive(socket_fd)))));
  if (send(socket_fd.get(), packet.data(), packet.size(), MSG_NOSIGNAL) < 0) return hung_up();
  return decode_reply(TRY(receive(socket_fd)));
}

}  // namespace

Result<CgroupFence> ask_service(const ServiceRequest& request) {
  const int64_t deadline = monotonic_ms() + int64_t{kTimeLimitS} * 1000;
  for (useconds_t pause = 1000;; pause = std::min(2 * pause, 500'000U)) {
    Result<CgroupFence> fence = ask_once(request);
    if (fence || fence.error().code != ECONNRESET || monotonic_ms() >= deadline) return fence;
    usleep(pause);
  }
}

Result<void> greet_service() {
  TRY(decode_challenge(TRY(receive(TRY(connect_to_service())))));
  return {};
}

void nudge_service() {
  const Fd socket_fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = service_address();
  static_cast<void>(connect(socket_fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address));
}

}  // namespace gpufence
