#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"

namespace gpufence::cli {

// systemctl links units that it is given by path, so this works under any prefix.
Result<std::string> service_setup() {
  const std::string units = TRY(installed_path("lib/systemd/system"));
  const std::string socket_unit = units + "/gpufence.socket";
  if (!exists(socket_unit)) {
    return fail("this installation has no systemd units: {} is missing", socket_unit)
        .hint("install gpufence whole, or have root run 'gpufence serve' in some other way");
  }
  const bool is_searched = units == "/usr/lib/systemd/system" || units == "/usr/local/lib/systemd/system";
  const std::string command = is_searched
                                  ? "systemctl enable --now gpufence.socket"
                                  : text("systemctl link {} && systemctl enable --now {}",
                                         shell_word(units + "/gpufence.service"), shell_word(socket_unit));
  return text(
      "# Run this as root, or in one step: gpufence setup service | sudo sh\n"
      "{}\n"
      "# Without systemd, have root keep this running instead: {}\n",
      command, printable(shell_line({TRY(own_program()), "serve"})));
}

}  // namespace gpufence::cli
