#include <sys/stat.h>

#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"
#include "base/text.h"
#include "fence/service_client.h"

namespace gpufence::cli {
namespace {

// The unit names the place that it was installed for, and a tarball can be unpacked anywhere.
Result<void> check_unit_starts(const std::string& unit, const std::string& program) {
  const std::string content = TRY(read_file(unit));
  const auto quoted = split(field(content, "ExecStart", '=').value_or(""), '"');
  struct stat named {};
  struct stat own {};
  if (quoted.size() < 2) return {};  // the site's own edit
  if (stat(std::string(quoted[1]).c_str(), &named) == 0 && stat(program.c_str(), &own) == 0 &&
      named.st_dev == own.st_dev && named.st_ino == own.st_ino) {
    return {};
  }
  return fail("{} starts {}, which is not this program", unit, quoted[1])
      .hint(text("change that line to: ExecStart=\"{}\" serve", program))
      .hint("root will run it, so keep it where only root can write");
}

}  // namespace

// systemctl links units that it is given by path, so this works under any prefix.
Result<std::string> service_setup() {
  const std::string units = TRY(installed_path("lib/systemd/system"));
  const std::string socket_unit = units + "/gpufence.socket";
  if (!exists(socket_unit)) {
    return fail("this installation has no systemd units: {} is missing", socket_unit)
        .hint("install gpufence whole, or have root run 'gpufence serve' in some other way");
  }
  const std::string program = TRY(own_program());
  TRY(check_unit_starts(units + "/gpufence.service", program));
  const bool is_searched = units == "/usr/lib/systemd/system" || units == "/usr/local/lib/systemd/system";
  const std::string command = is_searched
                                  ? "systemctl enable --now gpufence.socket"
                                  : text("systemctl link {} && systemctl enable --now {}",
                                         shell_word(units + "/gpufence.service"), shell_word(socket_unit));
  return text(
      "# Run this as root, or in one step: gpufence setup service | sudo sh\n"
      "{}\n"
      "# Without systemd, have root keep this running instead: {}\n",
      command, printable(shell_line({program, "serve"})));
}

Result<void> service_check() {
  return greet_service();
}

}  // namespace gpufence::cli
