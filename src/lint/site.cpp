#include "lint/site.h"

#include "base/files.h"
#include "formats/config_files.h"
#include "schedulers/htcondor/config_files.h"

namespace gpufence::lint {
namespace {

// Slurm, HTCondor and Python's JSON reader all take the mark for text, and stop there.
void refuse_byte_order_marks(const Sources& sources, Site& site) {
  for (const Sources::File& file : sources.files()) {
    if (!file.has_byte_order_mark) continue;
    site.faults.push_back({{file.path, 1},
                           "the file starts with a byte order mark, which the program that reads it refuses",
                           "save it as UTF-8 without a BOM"});
  }
}

// True where there is no fault.
bool keep(const std::optional<Fault>& fault, Site& site) {
  if (fault) site.faults.push_back(*fault);
  return !fault;
}

void collect_pbs(const std::string& path, Sources& sources, Site& site) {
  if (!exists(path)) {
    sources.leave_out({{path, 0},
                       "the PBS hook's configuration is in a folder that only root can read",
                       "run this as root, or on the output of qmgr -c 'export hook pbs_cgroups "
                       "application/x-config default'"});
  } else if (PbsHookConfig config = read_pbs_hook_config(path, sources); keep(config.fault, site)) {
    site.pbs = std::move(config);
  }
}

// HTCondor keeps any text as a value, and fails only when it comes to use it.
std::optional<Fault> pasted_gpu_setting(const CondorMacros& settings) {
  for (const auto& [name, daemon] : {std::pair{"STARTER_HIDE_GPU_DEVICES", "STARTER"},
                                     {"BASE_CGROUP", "STARTER"},
                                     {"STARTD_DETECT_GPUS", "STARTD"},
                                     {"MACHINE_RESOURCE_NAMES", "STARTD"}}) {
    const std::optional<CondorValue> value = settings.get(name, daemon);
    if (!value || !looks_pasted(value->content)) continue;
    return syntax_fault(value->place, text("{} cannot be {}", name, excerpt(value->content)), "retype it",
                        value->content);
  }
  return std::nullopt;
}

void collect_condor(const std::string& path, Sources& sources, Site& site) {
  std::vector<std::string> paths{path};
  const std::string local = path_in(folder_of(path), "condor_config.local");
  if (base_name(path) == "config.d" && exists(local)) paths.push_back(local);
  CondorConfig config = read_condor_config(paths, sources);
  if (keep(config.fault, site) && keep(pasted_gpu_setting(config.settings), site)) {
    site.condor = std::move(config.settings);
  }
}

std::optional<ApptainerConfig> collect_apptainer(const std::string& path, Sources& sources, Site& site) {
  if (path.empty()) return std::nullopt;
  ApptainerConfig config = read_apptainer_config(path, sources);
  if (!keep(config.fault, site)) return std::nullopt;
  return config;
}

void collect_toolkit(const std::string& path, Sources& sources, Site& site) {
  ToolkitConfig config{path};
  const auto fault = sources.read(path, {path, 0}, [&](std::string_view content) -> std::optional<Fault> {
    TomlDocument document = parse_toml(content, path);
    config.settings = std::move(document.settings);
    for (const TomlSetting& setting : config.settings) {
      if (!setting.key[0].starts_with("accept-nvidia-visible-devices-") || setting.value.boolean.has_value())
        continue;
      return Fault{{path, setting.line},
                   text("{} is not true or false", setting.key[0]),
                   "write true or false, without quotes"};
    }
    return document.fault;
  });
  if (keep(fault, site)) site.toolkit = std::move(config);
}

// config.toml and config.d are read together, and a file of any other name alone.
void collect_own(const std::string& path, Sources& sources, Site& site) {
  if (base_name(path) != "config.toml" && base_name(path) != "config.d") {
    const auto parse = [&](std::string_view content) {
      for (const Fault& fault : parse_config_file(content, path).faults) keep(fault, site);
      return std::nullopt;
    };
    keep(sources.read(path, {path, 0}, parse), site);
    return;
  }
  for (const ConfigFile& file : read_config_files(folder_of(path))) {
    site.files.push_back(path_in(folder_of(path), file.name));
    for (const Fault& fault : file.faults) keep(fault, site);
  }
}

}  // namespace

Site collect_site(const SiteFiles& files) {
  Site site;
  Sources sources(files.copy_folder);
  site.slurm = collect_slurm_facts(files, sources, site.faults);
  if (!files[FileKind::pbs].empty()) collect_pbs(files[FileKind::pbs], sources, site);
  if (!files[FileKind::condor].empty()) collect_condor(files[FileKind::condor], sources, site);
  refuse_byte_order_marks(sources, site);
  if (!files[FileKind::pam].empty()) {
    if (PamStack stack = read_pam_stack(files[FileKind::pam], sources); keep(stack.fault, site)) {
      site.sshd_stack = std::move(stack.modules);
    }
  }
  site.apptainer = collect_apptainer(files[FileKind::apptainer], sources, site);
  site.singularity = collect_apptainer(files[FileKind::singularity], sources, site);
  if (!files[FileKind::toolkit].empty()) collect_toolkit(files[FileKind::toolkit], sources, site);
  if (!files[FileKind::own].empty()) collect_own(files[FileKind::own], sources, site);
  site.gaps = sources.gaps();
  for (const Sources::File& file : sources.files()) site.files.push_back(file.path);
  return site;
}

}  // namespace gpufence::lint
