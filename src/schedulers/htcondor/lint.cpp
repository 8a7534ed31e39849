// Rules about HTCondor's execute nodes. A value that only the running daemon knows raises no alarm.
#include <array>

#include "base/files.h"
#include "base/text.h"
#include "node/discover.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/htcondor/tools.h"
#include "schedulers/linter.h"

namespace gpufence::lint {
namespace {

CondorValue value_of(const CondorMacros& settings, std::string_view name, std::string_view daemon) {
  CondorValue value = settings.get(name, daemon).value_or(CondorValue{});
  value.content = lower(value.content);
  return value;
}

bool is_surely(const CondorValue& value, std::initializer_list<std::string_view> choices) {
  return value.certain && contains(choices, value.content);
}

void gpus_not_advertised(const CondorMacros& settings, Report& report) {
  const auto startd = [&](std::string_view name) { return value_of(settings, name, "STARTD"); };
  const CondorValue detect = startd("STARTD_DETECT_GPUS");
  if (is_surely(detect, {"", "false", "0", "true", "1"}) &&
      is_surely(startd("MACHINE_RESOURCE_GPUs"), {""}) &&
      is_surely(startd("MACHINE_RESOURCE_INVENTORY_GPUs"), {""})) {
    report.add(
        Severity::warning, detect.place,
        text("STARTD_DETECT_GPUS {}, so this node advertises no GPUs",
             is_surely(detect, {"true", "1"}) ? "takes arguments and refuses true" : "turns discovery off"),
        "remove this assignment, or add the line use feature : GPUs");
  }
  const CondorValue names = startd("MACHINE_RESOURCE_NAMES");
  if (names.certain && !names.content.empty() && !contains(condor_list(names.content), "gpus")) {
    report.add(Severity::warning, names.place,
               "MACHINE_RESOURCE_NAMES omits GPUs, so this node advertises no GPUs", "add GPUs to this list");
  }
}

void hiding_off(const CondorMacros& settings, Report& report) {
  const auto starter = [&](std::string_view name) { return value_of(settings, name, "STARTER"); };
  const bool has_adapter = has_text(starter("USER_JOB_WRAPPER").content, "gpufence");
  if (const CondorValue hide = starter("STARTER_HIDE_GPU_DEVICES"); is_surely(hide, {"false", "0"})) {
    report.add_unless_fenced(has_adapter, hide.place,
                             "STARTER_HIDE_GPU_DEVICES is false: HTCondor hides no GPUs",
                             "remove this assignment");
  }
  if (const CondorValue cgroup = starter("BASE_CGROUP"); is_surely(cgroup, {""})) {
    report.add_unless_fenced(has_adapter, cgroup.place,
                             "BASE_CGROUP is empty: without a cgroup HTCondor hides no GPUs",
                             "remove this assignment");
  }
}

constexpr std::array kRules{
    Rule{"condor-gpus-not-advertised", gpus_not_advertised},
    Rule{"condor-hiding-off", hiding_off},
};

// HTCondor finds GPUs with no setting, so the node itself is asked too, unless the files are a copy.
bool may_have_gpus(const Sources& sources) {
  for (const Sources::File& file : sources.files()) {
    const std::string content = lower(read_file(file.path).value_or(""));
    for (const std::string_view line : lines(content)) {
      if (!trim(line).starts_with('#') && (has_text(line, "gpu") || has_text(line, "cuda"))) return true;
    }
  }
  return !sources.is_copy() && !discover_node().value_or({}).gpus.empty();
}

void hiding_off_without_gpus(const CondorMacros& settings, Report& report) {
  if (const CondorValue cgroup = value_of(settings, "BASE_CGROUP", "STARTER"); is_surely(cgroup, {""})) {
    report.add(
        Severity::note, cgroup.place,
        "BASE_CGROUP is empty: without a cgroup HTCondor hides no GPUs, but nothing here speaks of any",
        "on a node that has GPUs, remove this assignment");
  }
}

constexpr std::array kRulesWithoutGpus{Rule{"condor-gpus-not-advertised", gpus_not_advertised},
                                       Rule{"condor-hiding-off", hiding_off_without_gpus}};

// HTCondor keeps any text as a value, and fails only when it comes to use it.
std::vector<Fault> unusable_gpu_settings(const CondorMacros& settings) {
  std::vector<Fault> faults;
  for (const auto& [name, daemon] : {std::pair{"STARTER_HIDE_GPU_DEVICES", "STARTER"},
                                     {"BASE_CGROUP", "STARTER"},
                                     {"STARTD_DETECT_GPUS", "STARTD"},
                                     {"MACHINE_RESOURCE_NAMES", "STARTD"}}) {
    const std::optional<CondorValue> value = settings.get(name, daemon);
    if (!value) continue;
    const std::string_view content = value->content;
    const bool is_quoted =
        contains(std::array{R"("true")", R"("false")", "'true'", "'false'"}, lower(content));
    if (!is_quoted && !looks_pasted(content)) continue;
    faults.push_back(syntax_fault(value->place, text("{} cannot be {}", name, excerpt(content)),
                                  is_quoted ? "remove the quotes, which make it a string" : "retype it",
                                  content));
  }
  return faults;
}

constexpr KnownFile kConfig{.names = "condor_config condor_config.local condor/config.d",
                            .patterns = "*/*condor* config.d/*",
                            .find = find_condor_config};
constexpr std::array kFiles{&kConfig};

void look_further(const std::string& folder, SiteFiles& site) {
  if (real_path(folder).ends_with("condor/config.d")) site.paths[&kConfig] = folder;
  // With no condor_config to name them, the usual order is config.d and then the local file.
  if (!site[kConfig].ends_with(".local")) return;
  const std::string parts = path_in(folder_of(site[kConfig]), "config.d");
  if (exists(parts)) site.paths[&kConfig] = parts;
}

void check(const SiteFiles& site, Inspection& inspection) {
  const std::string path = site[kConfig];
  if (path.empty()) return;
  std::vector<std::string> paths{path};
  const std::string local = path_in(folder_of(path), "condor_config.local");
  if (base_name(path) == "config.d" && exists(local)) paths.push_back(local);
  const CondorConfig config = read_condor_config(paths, inspection.sources);
  const std::vector<Fault> faults =
      config.fault ? std::vector{*config.fault} : unusable_gpu_settings(config.settings);
  for (const Fault& fault : faults) inspection.keep(fault);
  if (faults.empty() && may_have_gpus(inspection.sources)) {
    inspection.apply(kRules, config.settings);
  } else if (faults.empty()) {
    inspection.apply(kRulesWithoutGpus, config.settings);
  }
  inspection.refuse_byte_order_marks();
}

}  // namespace
}  // namespace gpufence::lint

constexpr gpufence::lint::Linter gpufence::kCondorLinter{.files = lint::kFiles,
                                                         .subfolders = "condor",
                                                         .file_names = "condor_config condor_config.local",
                                                         .in_help = "HTCondor's configuration",
                                                         .look_further = lint::look_further,
                                                         .check = lint::check};
