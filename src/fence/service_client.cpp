#include "fence/service_client.h"

#include <poll.h>
#include <sys/socket.h>

#include <climits>

#include "base/json.h"
#include "base/store.h"
#include "base/subprocess.h"

namespace gpufence {
namespace {

Error hung_up() {
  return fail("the service hung up").with_code(ECONNRESET);
}

Error too_slow() {
  return fail("the service gave no answer within {} s", ServiceCall::kPatienceMs / 1000).with_code(ETIMEDOUT);
}

Result<Fd> connect_to_service() {
  Fd connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const timeval limit{ServiceCall::kPatienceMs / 1000, 0};
  if (!connection || setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0)
    return fail_errno("cannot make a socket");
  const sockaddr_un address = service_address();
  if (TEMP_FAILURE_RETRY(
          connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address)) == 0)
    return connection;
  if (errno == ENOENT || errno == ECONNREFUSED)
    return fail("the service is not running").with_code(ECONNREFUSED);
  return errno == EAGAIN ? too_slow() : fail_errno("cannot connect to {}", kServiceSocket);
}

Result<Json> receive(const Fd& connection, int64_t limit_ms) {
  pollfd wait{connection.get(), POLLIN, 0};
  const long ready =
      TEMP_FAILURE_RETRY(poll(&wait, 1, static_cast<int>(std::clamp<int64_t>(limit_ms, 0, INT_MAX))));
  if (ready <= 0) return ready == 0 ? too_slow() : fail_errno("cannot wait for the service");
  const ssize_t size = recv(connection.get(), nullptr, 0, MSG_PEEK | MSG_TRUNC);
  std::string packet(std::max<ssize_t>(size, 0), '\0');
  if (size <= 0 || recv(connection.get(), packet.data(), packet.size(), 0) != size) return hung_up();
  return parse_packet(packet);
}

}  // namespace

Result<ServiceCall> ServiceCall::start(Json request) {
  Fd connection = TRY(connect_to_service());
  request["challenge"] = text_at(TRY(receive(connection, kPatienceMs)), "challenge");
  if (!send_packet(connection.get(), request)) return hung_up();
  return ServiceCall(std::move(connection));
}

Result<Json> ServiceCall::next_answer(int64_t limit_ms) const {
  return receive(connection_, limit_ms);
}

Result<Json> ask_service(const Json& request) {
  const int64_t deadline = monotonic_ms() + ServiceCall::kPatienceMs;
  for (useconds_t pause = 1000;; pause = std::min(2 * pause, 500'000U)) {
    Result<ServiceCall> call = ServiceCall::start(request);
    Result<Json> answer = call ? call->next_answer() : call.take_error();
    if (answer || answer.error().code != ECONNRESET || monotonic_ms() >= deadline) return answer;
    usleep(pause);
  }
}

Result<FenceKind> ask_service_for_fence(const Plan& plan, const Json& details) {
  Json request{{"ask", "fence"}, {"gpus", plan.granted}};
  if (details.is_object()) request.update(details);
  const std::optional<FenceKind> kind = fence_named(text_at(TRY(ask_service(request)), "fence"));
  if (!kind) return fail("the service's answer names no fence");
  return *kind;
}

Result<void> greet_service() {
  TRY(receive(TRY(connect_to_service()), ServiceCall::kPatienceMs));
  return {};
}

}  // namespace gpufence
