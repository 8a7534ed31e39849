#include "fence/service_protocol.h"

#include <sys/socket.h>

#include "base/json.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr size_t kLongestJobId = 64;

Json packet_head() {
  return Json::object().set("schema", kSchema);
}

Result<Json> parse_packet(std::string_view packet) {
  Json document = TRY(Json::parse(packet));
  if (document["schema"].integer() != kSchema) return fail("the message does not have schema {}", kSchema);
  return document;
}

Result<std::vector<std::string>> strings_in(const Json& list) {
  if (list.type() != Json::Type::array) return fail("the message lacks a list");
  std::vector<std::string> strings;
  for (const Json& item : list.items()) {
    if (!item.string()) return fail("a list in the message holds something other than text");
    strings.push_back(*item.string());
  }
  return strings;
}

}  // namespace

sockaddr_un service_address() {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::string_view(kServiceSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

std::string encode_challenge(const std::string& challenge) {
  return packet_head().set("challenge", challenge).one_line();
}

Result<std::string> decode_challenge(std::string_view packet) {
  const auto challenge = TRY(parse_packet(packet))["challenge"].string();
  if (!challenge) return fail("the service sent no challenge");
  return *challenge;
}

std::string encode_request(const ServiceRequest& request, const std::string& challenge) {
  return packet_head()
      .set("challenge", challenge)
      .set("gpus", request.gpus)
      .set("on_owned_cgroup", request.on_owned_cgroup)
      .set("htcondor_job", request.htcondor_job)
      .one_line();
}

Result<ServiceRequest> decode_request(std::string_view packet, const std::string& challenge) {
  const Json document = TRY(parse_packet(packet));
  if (document["challenge"].string() != challenge) return fail("the request does not repeat the challenge");
  ServiceRequest request;
  request.gpus = TRY(strings_in(document["gpus"]));
  request.on_owned_cgroup = document["on_owned_cgroup"].boolean().value_or(false);
  request.htcondor_job = document["htcondor_job"].string().value_or("");
  if (request.htcondor_job.size() > kLongestJobId)
    return fail("the job id is longer than {} bytes", kLongestJobId);
  return request;
}

std::string encode_reply(const Result<CgroupFence>& reply) {
  if (reply) return packet_head().set("fence", name_of(reply->kind)).set("cgroup", reply->path).one_line();
  const Error& error = reply.error();
  return packet_head()
      .set("error", error.message)
      .set("hints", error.hints)
      .set("errno", error.code)
      .one_line();
}

Result<CgroupFence> decode_reply(std::string_view packet) {
  const Json document = TRY(parse_packet(packet));
  if (const auto message = document["error"].string()) {
    return Error{*message, strings_in(document["hints"]).value_or({}),
                 static_cast<int>(document["errno"].integer().value_or(0))};
  }
  const auto kind = fence_named(document["fence"].string().value_or(""));
  if (kind != FenceKind::cgroup1 && kind != FenceKind::cgroup2)
    return fail("the service's answer names no cgroup fence");
  return CgroupFence{*kind, document["cgroup"].string().value_or("")};
}

}  // namespace gpufence
