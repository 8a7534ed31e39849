#include "fence/service_protocol.h"

#include <sys/socket.h>

#include "base/json.h"
#include "base/store.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;

}  // namespace

sockaddr_un service_address() {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(kServiceSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

bool send_packet(int connection, const Json& content) {
  Json document{{"schema", kSchema}};
  document.update(content);
  const std::string packet = one_line(document);
  return send(connection, packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

bool send_error(int connection, const Error& error) {
  return send_packet(connection, {{"error", error.message}, {"hints", error.hints}, {"errno", error.code}});
}

Result<Json> parse_packet(std::string_view packet) {
  Json document = TRY(parse_json(packet));
  if (number_at(document, "schema") != kSchema) return fail("the message does not have schema {}", kSchema);
  if (!document.contains("error")) return document;
  if (text_at(document, "error").empty()) return fail("the message's error has no text");
  return Error{text_at(document, "error"), list_at(document, "hints"),
               static_cast<int>(number_at(document, "errno"))};
}

}  // namespace gpufence
