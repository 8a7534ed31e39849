#include "fence/service_protocol.h"

#include <sys/socket.h>

#include "base/json.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr size_t kLongestJobId = 64;

Result<Json> parse_packet(std::string_view packet) {
  Json document = TRY(parse_json(packet));
  if (integer_in(member(document, "schema")) != kSchema)
    return fail("the message does not have schema {}", kSchema);
  return document;
}

}  // namespace

sockaddr_un service_address() {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(kServiceSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

std::string encode_challenge(const std::string& challenge) {
  return one_line(Json{{"schema", kSchema}, {"challenge", challenge}});
}

Result<std::string> decode_challenge(std::string_view packet) {
  const auto challenge = string_in(member(TRY(parse_packet(packet)), "challenge"));
  if (!challenge) return fail("the service sent no challenge");
  return *challenge;
}

std::string encode_request(const ServiceRequest& request, const std::string& challenge) {
  return one_line(Json{{"schema", kSchema},
                       {"challenge", challenge},
                       {"gpus", request.gpus},
                       {"on_owned_cgroup", request.on_owned_cgroup},
                       {"htcondor_job", request.htcondor_job}});
}

Result<ServiceRequest> decode_request(std::string_view packet, const std::string& challenge) {
  const Json document = TRY(parse_packet(packet));
  if (string_in(member(document, "challenge")) != challenge)
    return fail("the request does not repeat the challenge");
  ServiceRequest request;
  if (!member(document, "gpus").is_array()) return fail("the message lacks a list");
  const auto gpus = strings_in(member(document, "gpus"));
  if (!gpus) return fail("a list in the message holds something other than text");
  request.gpus = *gpus;
  request.on_owned_cgroup = boolean_in(member(document, "on_owned_cgroup")).value_or(false);
  request.htcondor_job = string_in(member(document, "htcondor_job")).value_or("");
  if (request.htcondor_job.size() > kLongestJobId)
    return fail("the job id is longer than {} bytes", kLongestJobId);
  return request;
}

std::string encode_reply(const Result<CgroupFence>& reply) {
  if (reply)
    return one_line(Json{{"schema", kSchema}, {"fence", name_of(reply->kind)}, {"cgroup", reply->path}});
  const Error& error = reply.error();
  return one_line(
      Json{{"schema", kSchema}, {"error", error.message}, {"hints", error.hints}, {"errno", error.code}});
}

Result<CgroupFence> decode_reply(std::string_view packet) {
  const Json document = TRY(parse_packet(packet));
  if (const auto message = string_in(member(document, "error"))) {
    return Error{*message, strings_in(member(document, "hints")).value_or(std::vector<std::string>()),
                 static_cast<int>(integer_in(member(document, "errno")).value_or(0))};
  }
  const auto kind = fence_named(string_in(member(document, "fence")).value_or(""));
  if (kind != FenceKind::cgroup1 && kind != FenceKind::cgroup2)
    return fail("the service's answer names no cgroup fence");
  return CgroupFence{*kind, string_in(member(document, "cgroup")).value_or("")};
}

}  // namespace gpufence
