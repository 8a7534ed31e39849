#include "base/installation.h"
#include "base/quote.h"
#include "status/job_mapping.h"

namespace gpufence::cli {

Result<std::string> dcgm_setup() {
  const std::string program = TRY(own_program());
  if (printable(program) != program || program.find_first_of("\"'\\%$") != std::string::npos)
    return fail("a systemd unit cannot name {}", program).hint("install gpufence under a plainer path");
  return text(
      "# Run this as root, or in one step: gpufence setup dcgm | sudo sh\n"
      "cat >/etc/systemd/system/gpufence-dcgm.service <<'END'\n"
      "[Unit]\n"
      "Description=gpufence: job mapping for dcgm-exporter\n"
      "[Service]\n"
      "ExecStart=\"{0}\" dcgm\n"
      "Restart=always\n"
      "RestartSec=5\n"
      "CapabilityBoundingSet=\n"
      "NoNewPrivileges=yes\n"
      "ProtectSystem=full\n"
      "[Install]\n"
      "WantedBy=multi-user.target\n"
      "END\n"
      "systemctl daemon-reload && systemctl enable --now gpufence-dcgm.service\n"
      "# Then start dcgm-exporter with DCGM_HPC_JOB_MAPPING_DIR={1}. In a container, mount that folder.\n",
      program, status::kJobMappingFolder);
}

Result<void> dcgm_check() {
  return status::require_job_mapping();
}

}  // namespace gpufence::cli
