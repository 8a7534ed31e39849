#include <sys/stat.h>

#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"
#include "base/text.h"
#include "fence/service_client.h"

namespace gpufence::cli {
namespace {

// The units name the place that they were installed for, and a tarball can be unpacked anywhere.
Result<void> check_units_start(const std::string& units, const std::string& program) {
  const std::string content = TRY(read_file(units + "/gpufence.service"));
  const auto quoted = split(field(content, "ExecStart", '=').value_or(""), '"');
  struct stat named {};
  struct stat own {};
  if (quoted.size() < 2) return {};  // the site's own edit
  if (stat(std::string(quoted[1]).c_str(), &named) == 0 && stat(program.c_str(), &own) == 0 &&
      named.st_dev == own.st_dev && named.st_ino == own.st_ino) {
    return {};
  }
  return fail("{}/gpufence.service starts {}, which is not part of this installation", units, quoted[1])
      .hint(text("there and in gpufence-seat.service, change {} to {}", parent_path(quoted[1]),
                 parent_path(program)))
      .hint("root will run it, so keep it where only root can write");
}

// For a prefix that systemd does not search.
std::string links_to(const std::string& units) {
  const std::string drop_ins = "/etc/systemd/system/session-.scope.d";
  std::vector<std::string> link{"systemctl", "link"};
  for (const char* unit : {".service", ".socket", ".slice", "-seat.service"})
    link.push_back(text("{}/gpufence{}", units, unit));
  return text("mkdir -p {0} && ln -sf {1} {0}\n{2}\n", drop_ins,
              shell_word(units + "/session-.scope.d/gpufence.conf"), shell_line(link));
}

}  // namespace

Result<std::string> service_setup() {
  const std::string units = TRY(installed_path("lib/systemd/system"));
  if (!exists(units + "/gpufence.socket")) {
    return fail("this installation has no systemd units: {}/gpufence.socket is missing", units)
        .hint("install gpufence whole, or have root run 'gpufence serve' in some other way");
  }
  TRY(check_units_start(units, TRY(installed_path("libexec/gpufence/gpufence-service"))));
  const bool is_searched = units == "/usr/lib/systemd/system" || units == "/usr/local/lib/systemd/system";
  return text(
      "# Run this as root, or in one step: gpufence setup service | sudo sh\n"
      "# From then on only its holder can open a held GPU, unless the settings say guard = \"off\".\n"
      "{}systemctl enable --now gpufence.service\n"
      "# Without systemd, have root keep this running instead: {}\n",
      is_searched ? "" : links_to(units), printable(shell_line({TRY(own_program()), "serve"})));
}

Result<void> service_check() {
  return greet_service();
}

}  // namespace gpufence::cli
