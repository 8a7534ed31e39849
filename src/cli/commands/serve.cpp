#include "cli/command.h"
#include "service/server.h"

namespace gpufence::cli {
namespace {

Result<int> serve(const Arguments& /*arguments*/) {
  TRY(run_service());
  return 0;
}

}  // namespace

const Command& serve_command() {
  static const Command kCommand{
      "serve",
      Purpose::administer,
      "Run the root service, which gives every user the cgroup fence",
      nullptr,
      {},
      "It stays in the foreground and listens on /run/gpufence/socket, or on the socket that systemd\n"
      "passes. Stopping it ends no lease and lifts no fence. See 'gpufence setup service'.",
      serve};
  return kCommand;
}

}  // namespace gpufence::cli
