// What a client and the root service say to each other: JSON packets on a SOCK_SEQPACKET socket.
//
//   service: a challenge     client: a request that repeats it     service: an answer, or an error
//
// `ask` names the request; service/requests.h lists them. Keys are only ever added, so that the service can
// be upgraded under running clients.
#pragma once

#include <sys/un.h>

#include "base/json_fwd.h"
#include "base/result.h"

namespace gpufence {

inline constexpr const char* kServiceSocket = "/run/gpufence/socket";
inline constexpr size_t kLargestPacket = size_t{32} << 10;

sockaddr_un service_address();

// Never waits. False where the other end has gone, or does not read.
bool send_packet(int connection, const Json& content);
bool send_error(int connection, const Error& error);
// A packet that holds an error gives that error.
Result<Json> parse_packet(std::string_view packet);

}  // namespace gpufence
