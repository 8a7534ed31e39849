// `gpufence setup ssh`.
#include "base/files.h"
#include "base/installation.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "schedulers/slurm/controller.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/tools.h"

namespace gpufence {
namespace {

// sshd has neither this shell's PATH nor its SLURM_CONF, so the line names what the module would not find.
std::vector<std::string> slurm_arguments() {
  const Environment here = Environment::current();
  const Environment in_sshd = slurm_environment("", "", "");
  const auto squeue_in = [](const Environment& environment) {
    return find_program("squeue", environment.get("PATH").value_or(""));
  };
  std::vector<std::string> arguments;
  if (const auto squeue = squeue_in(here); squeue && squeue != squeue_in(in_sshd))
    arguments.push_back(text("slurm_bin={}", parent_path(*squeue)));
  if (const auto conf = find_slurm_conf(here); conf && conf != find_slurm_conf(in_sshd))
    arguments.push_back("slurm_conf=" + *conf);
  return arguments;
}

}  // namespace

// All but the one line are comments, so the whole text can go into the file.
Result<std::string> ssh_setup() {
  const std::string path = TRY(installed_path("lib/gpufence/pam_gpufence.so"));
  if (!exists(path)) {
    return fail("this installation has no PAM module: {} is missing", path)
        .hint("install PAM's headers (libpam0g-dev, pam-devel), then build and install gpufence again");
  }
  std::vector<std::string> line = slurm_arguments();
  line.insert(line.begin(), path);
  for (const std::string& word : line) {
    if (word.find_first_of(" \t\n#") != std::string::npos)
      return fail("a PAM file cannot name {}", word).hint("use a path with no space or #");
  }
  return text(
      "# 1. Set up the Slurm plugin first (gpufence setup slurm): it closes a job's GPUs to its logins at "
      "the end.\n"
      "# 2. On every GPU node, make this the last session line of /etc/pam.d/sshd, below any include.\n"
      "#    It must come after pam_systemd. module_unknown=ignore lets everyone in if gpufence is removed.\n"
      "session [success=ok ignore=ignore module_unknown=ignore default=bad] {}\n"
      "# 3. sshd needs UsePAM yes, and no restart. Check with: gpufence doctor --node\n"
      "# Root is exempt, and so is the group that [ssh] exempt_group names in /etc/gpufence/config.toml.\n",
      join(line, " "));
}

}  // namespace gpufence
