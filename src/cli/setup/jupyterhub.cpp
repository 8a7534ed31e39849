#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/source.h"
#include "schedulers/in_place.h"

namespace gpufence::cli {
namespace {

constexpr std::string_view kLoader = "gpufence_hub = runpy.run_path(";
constexpr std::string_view kCall = "gpufence_hub[\"configure\"](";

// Where JupyterHub's manual, its images and The Littlest JupyterHub keep the settings.
std::vector<std::string> settings_files() {
  const std::string parts = "/opt/tljh/config/jupyterhub_config.d";
  std::vector<std::string> paths{"/etc/jupyterhub/jupyterhub_config.py",
                                 "/srv/jupyterhub/jupyterhub_config.py",
                                 "/opt/jupyterhub/etc/jupyterhub/jupyterhub_config.py"};
  for (const std::string& name : names_in(parts).value_or({})) {
    if (name.ends_with(".py")) paths.push_back(path_in(parts, name));
  }
  return paths;
}

// The script that these settings load and call; empty where they do not.
std::string script_in(std::string_view settings) {
  std::string script;
  for (const std::string_view line : lines(settings)) {
    if (const auto rest = after_prefix(line, kLoader))
      script = string_in(parse_json(rest->substr(0, rest->rfind(')'))).value_or({})).value_or("");
    if (line.starts_with(kCall)) return script;
  }
  return "";
}

}  // namespace

// A JSON string is also Python's.
Result<std::string> jupyterhub_setup() {
  const std::string script = TRY(installed_path("share/gpufence/jupyterhub.py"));
  if (!exists(script)) {
    return fail("this installation has nothing for JupyterHub: {} is missing", script)
        .hint("install gpufence whole, not the program alone");
  }
  return text(
      "# Put this at the end of /etc/jupyterhub/jupyterhub_config.py, and restart the hub.\n"
      "# Each notebook server then leases this many GPUs, until it stops.\n"
      "import runpy\n"
      "{}{})\n"
      "{}c, program={}, gpus=1)\n",
      kLoader, one_line(Json(script)), kCall, one_line(Json(TRY(own_program()))));
}

Result<void> jupyterhub_check() {
  for (const std::string& path : settings_files()) {
    if (is_absent(path)) continue;
    Result<std::string> settings = read_file(path);
    if (!settings) return settings.take_error().hint("try it as root").with_code(kCannotTell);
    const std::string script = script_in(*settings);
    if (script.empty()) continue;
    return exists(script) ? Result<void>() : fail("{} loads {}, which is missing", path, script);
  }
  return fail("no jupyterhub_config.py in a usual place has gpufence's lines");
}

}  // namespace gpufence::cli
