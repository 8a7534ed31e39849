#include "base/installation.h"
#include "base/subprocess.h"
#include "cli/command.h"

namespace gpufence::cli {
namespace {

Result<int> serve(const Arguments& arguments) {
  const std::string folder = TRY(installed_path("libexec/gpufence"));
  using Words = std::vector<std::string>;
  const Words command = arguments.has("lift-guard") ? Words{folder + "/gpufence-monitor", "lift"}
                                                    : Words{folder + "/gpufence-service"};
  return execute(command).with_exit_status(0).hint(
      "the service needs all of an installation, not bin/gpufence alone");
}

}  // namespace

const Command& serve_command() {
  static const Command kCommand{
      "serve",
      Purpose::administer,
      "Run the root service, which decides leases and guards held GPUs",
      nullptr,
      {{"lift-guard", 0, nullptr, "take the guard out of the kernel, and exit"}},
      "It stays in the foreground and listens on /run/gpufence/socket, or on the socket that systemd\n"
      "passes. Stopping it ends no lease and lifts no fence or guard. See 'gpufence setup service'.",
      serve,
      {{"sudo gpufence serve", "in the foreground, where there is no systemd"}}};
  return kCommand;
}

}  // namespace gpufence::cli
