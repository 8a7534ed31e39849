// What setup, doctor and lint say about Torque.
#include "schedulers/tools.h"

#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"
#include "schedulers/in_place.h"
#include "schedulers/linter.h"
#include "schedulers/starter.h"
#include "schedulers/torque/mom.h"

namespace gpufence {
namespace {

constexpr std::array kScripts{"prologue", "epilogue"};
constexpr const char* kSeeSetup = "see 'gpufence setup torque'";

std::string mom_priv() {
  return torque_home(Environment::current()) + "/mom_priv";
}

bool is_ours(const std::optional<MomSetting>& starter) {
  return starter && starter->value.ends_with("/gpufence/torque-starter");
}

// A site's own script may end in exit or exec, so the line goes first, and only the site can put it there.
Result<std::string> lines_for(const char* script) {
  const std::string path = text("{}/{}", mom_priv(), script);
  const std::string hook = text("torque-{}", script);
  const std::string line = shell_word(TRY(hook_path(hook))) + " \"$@\"";
  if (doctor::calls_hook(path, hook)) return std::string();
  if (exists(path))
    return text("# Add this line near the top of {}:\n#   {}\n", printable(path), printable(line));
  return text("(set -C; printf '%s\\n' '#!/bin/sh' {0} >{1}) && chmod 500 {1}\n", shell_word(line),
              shell_word(path));
}

Result<std::string> instructions() {
  const std::string starter = TRY(hook_path("torque-starter"));
  if (shell_word(starter) != starter)
    return fail("Torque's configuration cannot name {}", starter)
        .hint("install gpufence under a plainer path");
  std::string all =
      "# On each GPU node, start the service ('gpufence setup service'), run this as root, and restart "
      "pbs_mom.\n";
  for (const char* script : kScripts) all += TRY(lines_for(script));
  const std::string config = mom_priv() + "/config";
  const std::optional<MomSetting> present = mom_setting(read_file(config).value_or(""), "job_starter");
  if (!present) return all + text("printf '\\n%s\\n' '$job_starter {}' >>{}\n", starter, shell_word(config));
  if (is_ours(present)) return all;
  return all + text("# This node has a starter already. End {} with:\n#   exec {} \"$@\"\n",
                    printable(present->value), starter);
}

void check_adapters(doctor::NodeHealth& health) {
  const std::string path = mom_priv() + "/config";
  if (is_absent(path)) return;
  doctor::Verdicts verdicts(health, "torque-starter");
  const Result<std::string> config = read_file(path);
  if (!config) return verdicts.gap("Torque's settings: " + config.error().message);
  const std::optional<MomSetting> starter = mom_setting(*config, "job_starter");
  if (!starter || !(is_ours(starter) || doctor::calls_hook(starter->value, "torque-starter"))) return;
  const Place place{path, starter->line};
  doctor::check_starter(place, is_ours(starter) ? starter->value : hook_path("torque-starter").value_or(""),
                        "torque", verdicts);
  for (const char* script : kScripts) {
    const std::string file = text("{}/{}", mom_priv(), script);
    if (!is_absent(file) && access(file.c_str(), R_OK) != 0)
      return verdicts.gap(text("Torque's {}, which only root can read", script));
    if (!doctor::calls_hook(file, text("torque-{}", script)))
      verdicts.fault({file}, text("Torque's {} does not call gpufence, so the ledger misses jobs", script),
                     kSeeSetup);
  }
  verdicts.unless_faulty("Torque starter, prologue and epilogue");
}

Result<void> check_setup() {
  doctor::NodeHealth health;
  check_adapters(health);
  return require_sound(health, fail("{}/config does not name gpufence's $job_starter", mom_priv()));
}

struct MomConfig {
  std::string path, content;
};

void starter_privileged(const MomConfig& config, lint::Report& report) {
  const auto privileged = mom_setting(config.content, "job_starter_run_privileged");
  if (!is_ours(mom_setting(config.content, "job_starter")) || !privileged || privileged->is_on() != true)
    return;
  report.add(Severity::error, {config.path, privileged->line},
             "every job fails, because gpufence's starter refuses to run one as root", "remove this line");
}

// Whether the MOM was built with cgroups shows in no file.
void no_starter(const MomConfig& config, lint::Report& report) {
  if (mom_setting(config.content, "job_starter")) return;
  report.add(Severity::note, {config.path},
             "a job can open every GPU, unless pbs_mom was built with cgroups and the node has cgroup v1",
             kSeeSetup);
}

constexpr std::array kRules{lint::Rule{"torque-starter-privileged", starter_privileged},
                            lint::Rule{"torque-no-starter", no_starter}};

std::optional<std::string> find_config() {
  const std::string path = mom_priv() + "/config";
  return exists(path) ? std::optional(path) : std::nullopt;
}

// Another scheduler's MOM has a file of the same name, so only the folder's name tells.
constexpr lint::KnownFile kConfig{
    .names = "torque/mom_priv/config", .patterns = "mom_priv/config*", .find = find_config};
constexpr std::array kFiles{&kConfig};

void check_files(const lint::SiteFiles& site, lint::Inspection& inspection) {
  MomConfig config{site[kConfig]};
  const auto parse = [&](std::string_view content) {
    config.content = content;
    return std::optional<Fault>();
  };
  if (!config.path.empty() && inspection.keep(inspection.sources.read(config.path, {config.path}, parse)))
    inspection.apply(kRules, config);
}

constexpr lint::Linter kLinter{.files = kFiles,
                               .file_names = "mom_priv/config",
                               .in_help = "Torque's mom_priv/config",
                               .check = check_files};
constexpr doctor::Adviser kAdviser{.check_adapters = check_adapters};

}  // namespace

const Tools& torque_tools() {
  static constexpr Tools kTools{
      .scheduler = torque_scheduler,
      .setup = {"torque", instructions, check_setup},
      .linter = &kLinter,
      .adviser = &kAdviser,
      // A job's id ends in its server's name.
      .short_label = [](const Job& job) { return text("torque {}", split(job.id, '.').front()); }};
  return kTools;
}

}  // namespace gpufence
