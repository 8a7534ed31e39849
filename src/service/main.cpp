// gpufence-service: the root service. It gives any user's process a cgroup fence, decides leases, and keeps
// the guard.
#include <sys/resource.h>

#include "base/files.h"
#include "service/listener.h"
#include "service/server.h"

namespace gpufence {
namespace {

// A connection takes two descriptors, a waiter one, and the rest of the service a few dozen.
size_t quarter_of_the_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<size_t>(limit.rlim_cur / 4, 8192);
}

Result<void> run() {
  if (geteuid() != 0)
    return fail("the service needs root").hint("'gpufence setup service' shows how to install it");
  Site site;
  const Fd listener = TRY(open_listener());
  const size_t most = quarter_of_the_descriptors();
  Children children(listener.get());
  Queue queue(site, children, TRY(Locks::open()), most);
  Steward steward(site, children, queue,
                  text("{}/gpufence-monitor", parent_path(TRY(read_link("/proc/self/exe")))));
  return run_server({site, children, queue, steward}, listener, most, tell_systemd_of_readiness);
}

}  // namespace
}  // namespace gpufence

int main() {
  const gpufence::Result<void> served = gpufence::run();
  if (served) return 0;
  static_cast<void>(gpufence::write_all(STDERR_FILENO, "gpufence: " + served.error().describe() + "\n"));
  return 2;
}
