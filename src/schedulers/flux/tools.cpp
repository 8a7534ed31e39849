// What setup and doctor say about Flux.
#include "schedulers/tools.h"

#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"
#include "base/text.h"
#include "schedulers/in_place.h"
#include "schedulers/starter.h"

namespace gpufence {
namespace {

constexpr const char* kPluginFile = "/etc/flux/shell/lua.d/gpufence.lua";
constexpr std::array kScripts{"prolog", "epilog"};
constexpr const char* kSeeSetup = "see 'gpufence setup flux'";

std::string script_path(const char* script) {
  return text("/etc/flux/system/{}.d/gpufence", script);
}

Result<std::string> instructions() {
  const std::string plugin = TRY(installed_path("lib/gpufence/flux_gpufence.so"));
  if (!exists(plugin)) return fail("this installation lacks {}", plugin);
  // Flux takes the path for a pattern.
  if (shell_word(plugin) != plugin)
    return fail("Flux's configuration cannot name {}", plugin).hint("install gpufence under a plainer path");
  std::string all = text(
      "# On each GPU node, start the service ('gpufence setup service'), and run this as root.\n"
      "mkdir -p -m 755 /etc/flux/shell/lua.d /etc/flux/system/prolog.d /etc/flux/system/epilog.d\n"
      "echo 'plugin.load {{ file = \"{0}\" }}' >{1} && chmod 644 {1}\n",
      plugin, kPluginFile);
  for (const char* script : kScripts) {
    all += text("printf '%s\\n' '#!/bin/sh' 'exec {0}' >{1} && chmod 755 {1}\n",
                TRY(hook_path(text("flux-{}", script))), script_path(script));
  }
  return all +
         "# The system instance must run its prolog and epilog as root on every rank. If it does not yet, "
         "enable\n"
         "# them in flux-imp's configuration, and add this to Flux's:\n"
         "#   [job-manager]\n"
         "#   plugins = [{ load = \"perilog.so\" }]\n"
         "#   prolog.per-rank = true\n"
         "#   epilog.per-rank = true\n";
}

void check_adapters(doctor::NodeHealth& health) {
  const std::string content = read_file(kPluginFile).value_or("");
  const std::vector<std::string_view> parts = split(content, '"');
  if (parts.size() < 3 || !trim(parts[0]).starts_with("plugin.load")) return;
  doctor::Verdicts verdicts(health, "flux-plugin");
  const std::string plugin(parts[1]);
  if (access(plugin.c_str(), R_OK) != 0)
    return verdicts.fault({kPluginFile}, fail_errno("Flux's shell cannot load {}", plugin).message,
                          kSeeSetup);
  const std::string_view prefix = parent_path(parent_path(parent_path(plugin)));
  doctor::check_starter({kPluginFile}, text("{}/libexec/gpufence/flux-starter", prefix), "flux", verdicts);
  for (const char* script : kScripts) {
    if (!doctor::calls_hook(script_path(script), text("flux-{}", script))) {
      verdicts.fault({script_path(script)},
                     text("Flux's {} does not call gpufence, so the ledger misses jobs", script), kSeeSetup);
    }
  }
  verdicts.unless_faulty("Flux plugin, prolog and epilog");
}

Result<void> check_setup() {
  doctor::NodeHealth health;
  check_adapters(health);
  return require_sound(health, fail("{} does not load gpufence's plugin", kPluginFile));
}

constexpr doctor::Adviser kAdviser{.check_adapters = check_adapters, .task_gpus_variable = "FLUX_JOB_SIZE"};

}  // namespace

const Tools& flux_tools() {
  static constexpr Tools kTools{
      .scheduler = flux_scheduler, .setup = {"flux", instructions, check_setup}, .adviser = &kAdviser};
  return kTools;
}

}  // namespace gpufence
