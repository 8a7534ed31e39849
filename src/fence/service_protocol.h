// What a client and the root service say to each other: three JSON packets on a SOCK_SEQPACKET socket.
//
//   service: a challenge     client: a request that repeats it     service: the fence, or an error
//
// Keys are only ever added, so that the service can be upgraded under running clients.
#pragma once

#include <sys/un.h>

#include "base/result.h"
#include "fence/cgroup.h"

namespace gpufence {

inline constexpr const char* kServiceSocket = "/run/gpufence/socket";
inline constexpr size_t kLargestPacket = size_t{32} << 10;

sockaddr_un service_address();

struct ServiceRequest {
  std::vector<std::string> gpus;  // to leave open, as Node::address_of gives them
  // Put the fence on the highest cgroup above the caller that its user owns, which the caller then cannot
  // leave. Where it owns none, and by default, the caller is moved into a new child of its cgroup.
  bool on_owned_cgroup = false;
  std::string htcondor_job;  // for the ledger, on the caller's word
};

std::string encode_challenge(const std::string& challenge);
Result<std::string> decode_challenge(std::string_view packet);

std::string encode_request(const ServiceRequest& request, const std::string& challenge);
Result<ServiceRequest> decode_request(std::string_view packet, const std::string& challenge);

std::string encode_reply(const Result<CgroupFence>& reply);
Result<CgroupFence> decode_reply(std::string_view packet);

}  // namespace gpufence
