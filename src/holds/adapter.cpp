#include "holds/adapter.h"

#include <sys/socket.h>
#include <sys/syslog.h>
#include <sys/un.h>

#include "base/fd.h"
#include "base/quote.h"
#include "base/text.h"
#include "fence/service_client.h"
#include "node/driverless.h"

namespace gpufence {

LastGoodConfig read_adapter_settings() {
  LastGoodConfig settings = load_last_good_config();
  for (const Error& fault : settings.faults) {
    log_error("settings", Error(fault).hint("until that is mended, what it hides stays as it last was"));
  }
  // Only root may write the copy, and the service does so soon after any call.
  if (settings.is_copy_stale && geteuid() != 0) nudge_service();
  return settings;
}

bool can_go_unfenced(const Node& node) {
  return node.gpus.empty() && !has_driverless_gpu();
}

// syslog(3) would keep a descriptor, and share its name and facility with the host program.
void log_line(Severity severity, std::string_view line) {
  const int level = severity == Severity::error     ? LOG_ERR
                    : severity == Severity::warning ? LOG_WARNING
                                                    : LOG_INFO;
  const std::string record = text("<{}>gpufence[{}]: {}\n", LOG_DAEMON | level, getpid(), printable(line));
  const sockaddr_un address{AF_UNIX, "/dev/log"};
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) {
    const Fd log(socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (connect(log.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      send(log.get(), record.data(), record.size(), MSG_NOSIGNAL);
      return;
    }
    if (errno != EPROTOTYPE) return;
  }
}

void log_error(std::string_view subject, const Error& error) {
  std::string line = text("{}: {}", subject, error.message);
  for (const std::string& hint : error.hints) line += "; " + hint;
  log_line(Severity::error, line);
}

std::string report_line(std::string_view subject, const Node& node, const std::vector<GpuRef>& gpus,
                        const Plan& plan) {
  const std::vector<std::string> paths = paths_of(plan.closed_nodes);
  return text("report: {} keeps {}; would close {}", subject, gpus.empty() ? "no GPU" : node.describe(gpus),
              paths.empty() ? "nothing" : join(paths, " "));
}

}  // namespace gpufence
