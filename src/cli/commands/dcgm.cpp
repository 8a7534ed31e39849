#include <unistd.h>

#include "cli/command.h"
#include "status/job_mapping.h"

namespace gpufence::cli {
namespace {

Result<int> keep_mapping(const Arguments&) {
  if (geteuid() != 0) return fail("the job mapping needs root").hint("see 'gpufence setup dcgm'");
  TRY(status::keep_job_mapping());
  return 0;
}

}  // namespace

const Command& dcgm_command() {
  static const Command kCommand{
      "dcgm",
      Purpose::administer,
      "Keep dcgm-exporter's job mapping up to date",
      nullptr,
      {},
      "It runs until it is stopped, and writes to /run/gpufence-dcgm which jobs and leases hold each of\n"
      "NVIDIA's GPUs. See 'gpufence setup dcgm'.",
      keep_mapping,
      {{"gpufence dcgm", "as root, where there is no systemd"}}};
  return kCommand;
}

}  // namespace gpufence::cli
