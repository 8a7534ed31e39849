// `gpufence setup pbs`.
#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "schedulers/pbs/hook_config.h"
#include "schedulers/pbs/lint.h"
#include "schedulers/pbs/tools.h"

namespace gpufence {
namespace {

constexpr const char* kImport = "qmgr -c 'import hook gpufence application/x-python default -'";

// The hook names the helper where it was installed, and the tree may have been moved since.
Result<std::string> import_line() {
  const std::string hook = TRY(installed_path("share/gpufence/pbs-hook.py"));
  const std::string helper = TRY(installed_path("libexec/gpufence/pbs-helper"));
  if (!exists(hook) || !exists(helper))
    return fail("this installation has no PBS hook: it needs {} and {}", hook, helper);
  const std::string setting = "HELPER = " + one_line(Json(helper));
  if (has_text(TRY(read_file(hook)), setting + "\n")) return text("{} <{}", kImport, shell_word(hook));
  return text("{{ printf '%s\\n' {}; grep -v '^HELPER = ' {}; }} | {}", shell_word(setting), shell_word(hook),
              kImport);
}

// A fence only narrows, so what the stock hook's allow-list closes has to be opened there.
std::string advice_on_stock_hook() {
  const std::vector<std::string> paths = pbs_hook_config_paths();
  const auto path =
      std::find_if(paths.begin(), paths.end(), [](const std::string& one) { return exists(one); });
  if (path == paths.end()) {
    return "# No configuration of the stock cgroups hook was read. If you use that hook, run this again as "
           "root on\n"
           "# the server or on a GPU node, to learn whether its allow-list shuts out containers.\n";
  }
  const Result<std::vector<Finding>> findings = lint::check_pbs_hook_config(*path);
  if (!findings) return text("# {}\n", printable(findings.error().message));
  std::string changes;
  for (const Finding& finding : *findings) {
    // With gpufence, the stock hook need neither choose GPUs nor close them.
    if (finding.id == "pbs-devices-disabled" || finding.id == "pbs-allow-all") continue;
    changes += text("#   In it, {}\n#     because {}\n", printable(finding.fix), printable(finding.message));
  }
  if (changes.empty()) return text("# The stock cgroups hook ({}) needs no change.\n", printable(*path));
  return text(
      "# gpufence cannot reopen what the stock cgroups hook closes. Change its configuration ({}):\n"
      "#   qmgr -c 'export hook pbs_cgroups application/x-config default' >pbs_cgroups.json\n{}"
      "#   qmgr -c 'import hook pbs_cgroups application/x-config default pbs_cgroups.json'\n",
      printable(*path), changes);
}

}  // namespace

Result<std::string> pbs_setup() {
  return text(
      "# Install gpufence under this same prefix on every GPU node. Then run this as root on the PBS "
      "server:\n"
      "qmgr -c 'create hook gpufence'\n"
      "{}\n"
      "# After the stock cgroups hook, whose order is 100.\n"
      "qmgr -c 'set hook gpufence order = 110'\n"
      "qmgr -c 'set hook gpufence event = "
      "\"execjob_launch,execjob_attach,execjob_end,execjob_abort,exechost_startup\"'\n"
      "\n{}",
      TRY(import_line()), advice_on_stock_hook());
}

}  // namespace gpufence
