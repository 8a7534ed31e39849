#include "lint/inputs.h"

#include <fnmatch.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/config_files.h"
#include "formats/source.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/pbs/hook_config.h"
#include "schedulers/slurm/gpu_list.h"

namespace gpufence::lint {
namespace {

// Lists are separated by spaces, in order of preference.
struct KnownFile {
  FileKind kind;
  const char* names;     // looked for in a folder; "a/b" also means b in a folder called a
  const char* patterns;  // for the whole path of a file that the user names
  const char* usual;     // on this node, where no reader knows better
};

constexpr std::array<KnownFile, kFileKinds> kKnownFiles{{
    {FileKind::slurm, "slurm.conf", "*/*slurm*.conf*", ""},
    {FileKind::gres, "gres.conf", "*/*gres*.conf*", ""},
    {FileKind::cgroup, "cgroup.conf", "*/*cgroup*.conf*", ""},
    {FileKind::plugstack, "plugstack.conf", "*/plugstack*", ""},
    {FileKind::pam, "pam.d/sshd", "*/sshd */sshd.*",
     "/etc/pam.d/sshd /usr/lib/pam.d/sshd /usr/etc/pam.d/sshd"},
    {FileKind::pbs, "pbs_cgroups.CF pbs_cgroups.json", "*/pbs_cgroups* */*.json */*.CF", ""},
    {FileKind::condor, "condor_config condor_config.local condor/config.d", "*/*condor* config.d/*", ""},
    {FileKind::apptainer, "apptainer.conf", "*/*apptainer.conf*",
     "/etc/apptainer/apptainer.conf /usr/local/etc/apptainer/apptainer.conf"},
    {FileKind::singularity, "singularity.conf", "*/*singularity.conf*",
     "/etc/singularity/singularity.conf /usr/local/etc/singularity/singularity.conf"},
    {FileKind::toolkit, "nvidia-container-runtime/config.toml", "*/config.toml*",
     "/etc/nvidia-container-runtime/config.toml"},
    {FileKind::own, "gpufence/config.toml gpufence/config.d", "gpufence/config.toml* config.d/*.toml*",
     "/etc/gpufence/config.toml /etc/gpufence/config.d"},
}};

constexpr std::string_view kSubfolders =
    ". slurm slurm-llnl condor apptainer singularity hooks mom_priv/hooks server_priv/hooks";
constexpr std::string_view kFilesWithoutRules = "enroot.conf nvliblist.conf";
constexpr const char* kWhatIsRead =
    "lint reads slurm.conf, gres.conf, cgroup.conf, plugstack.conf, pam.d/sshd, pbs_cgroups.json, "
    "condor_config, "
    "condor_config.local, apptainer.conf, singularity.conf, nvidia-container-runtime/config.toml and "
    "gpufence/config.toml";

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  return realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
}

std::string copy_folder_for(const std::string& folder) {
  const std::string real = real_path(folder) + "/";
  return real == "//" || real.starts_with("/etc/") ? "" : folder;
}

bool is_empty(const SiteFiles& site) {
  return std::all_of(site.paths.begin(), site.paths.end(),
                     [](const std::string& path) { return path.empty(); });
}

// The container toolkit's file is called config.toml too, and shares no key with ours.
bool has_our_settings(const std::string& path) {
  const Json values = parse_config_file(read_file(path).value_or(""), path).values;
  return std::any_of(values.begin(), values.end(), [](const Json& value) { return !value.is_null(); });
}

void look_in(const std::string& folder, SiteFiles& site) {
  const std::string own_name = text("{}/", base_name(real_path(folder)));
  for (const KnownFile& known : kKnownFiles) {
    for (const std::string_view name : words(known.names)) {
      const std::string path = path_in(folder, after_prefix(name, own_name).value_or(name));
      if (site[known.kind].empty() && exists(path)) site[known.kind] = path;
    }
  }
}

Result<SiteFiles> site_in_folder(const std::string& folder) {
  SiteFiles site;
  site.copy_folder = copy_folder_for(folder);
  for (const std::string& base : {folder, path_in(folder, "etc")}) {
    for (const std::string_view name : words(kSubfolders))
      look_in(name == "." ? base : path_in(base, name), site);
  }
  if (real_path(folder).ends_with("condor/config.d")) site[FileKind::condor] = folder;
  if (real_path(folder).ends_with("gpufence/config.d")) site[FileKind::own] = path_in(folder, "../config.d");
  if (const std::string path = path_in(folder, "config.toml");
      site[FileKind::own].empty() && has_our_settings(path))
    site[FileKind::own] = path;
  // With no condor_config to name them, the usual order is config.d and then the local file.
  if (site[FileKind::condor].ends_with(".local")) {
    const std::string parts = path_in(folder_of(site[FileKind::condor]), "config.d");
    if (exists(parts)) site[FileKind::condor] = parts;
  }
  const std::vector<std::string_view> others = words(kFilesWithoutRules);
  const auto is_there = [&](std::string_view name) { return exists(path_in(folder, name)); };
  if (!is_empty(site) || std::any_of(others.begin(), others.end(), is_there)) return site;
  return fail("{} has no file that lint knows", folder).hint(kWhatIsRead);
}

Result<SiteFiles> site_of_file(const std::string& path) {
  SiteFiles site;
  site.copy_folder = copy_folder_for(folder_of(path));
  const std::string_view name = base_name(path);
  if (contains(words(kFilesWithoutRules), name)) return site;
  const std::string tail = text("{}/{}", base_name(real_path(folder_of(path))), name);
  // Backwards, so that "slurm-gres.conf" is a gres.conf.
  for (auto known = kKnownFiles.rbegin(); known != kKnownFiles.rend(); ++known) {
    for (const std::string_view pattern : words(known->patterns)) {
      if (fnmatch(std::string(pattern).c_str(), tail.c_str(), 0) != 0) continue;
      site[known->kind == FileKind::toolkit && has_our_settings(path) ? FileKind::own : known->kind] = path;
      return site;
    }
  }
  return fail("cannot tell from its name what kind of file {} is", path)
      .hint(kWhatIsRead)
      .hint("for a file that one of those includes, name that one, or its folder");
}

Result<SiteFiles> site_of(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (access(path.c_str(), R_OK) != 0) return fail_errno("cannot read {}", path);
  return exists(path + "/.") ? site_in_folder(path) : site_of_file(path);
}

Result<SiteFiles> own_site() {
  SiteFiles site;
  site[FileKind::slurm] = find_slurm_conf(Environment::current()).value_or("");
  site[FileKind::condor] = find_condor_config().value_or("");
  for (const std::string& path : pbs_hook_config_paths()) {
    if (site[FileKind::pbs].empty() && !is_absent(path)) site[FileKind::pbs] = path;
  }
  for (const KnownFile& known : kKnownFiles) {
    for (const std::string_view path : words(known.usual)) {
      if (site[known.kind].empty() && exists(std::string(path))) site[known.kind] = path;
    }
  }
  if (!is_empty(site)) return site;
  return fail("this node has no file that lint knows in the usual places")
      .hint(kWhatIsRead)
      .hint("name the files or their folder");
}

// False where the two cannot be one site.
bool merge_into(SiteFiles& site, const SiteFiles& more) {
  for (size_t i = 0; i < kFileKinds; ++i) {
    if (!site.paths[i].empty() && !more.paths[i].empty() && site.paths[i] != more.paths[i]) return false;
  }
  const auto slurm_folder = [](const SiteFiles& files) {
    for (const FileKind kind : {FileKind::slurm, FileKind::gres, FileKind::cgroup}) {
      if (!files[kind].empty()) return folder_of(files[kind]);
    }
    return std::string();
  };
  const std::string ours = slurm_folder(site);
  const std::string theirs = slurm_folder(more);
  if (!ours.empty() && !theirs.empty() && ours != theirs) return false;
  if (site.copy_folder.empty()) site.copy_folder = more.copy_folder;
  for (size_t i = 0; i < kFileKinds; ++i) {
    if (site.paths[i].empty()) site.paths[i] = more.paths[i];
  }
  return true;
}

}  // namespace

Result<std::vector<SiteFiles>> find_sites(const std::vector<std::string>& operands) {
  std::vector<SiteFiles> sites;
  if (operands.empty()) sites.push_back(TRY(own_site()));
  for (const std::string& operand : operands) {
    const SiteFiles site = TRY(site_of(operand));
    if (sites.empty() || !merge_into(sites.back(), site)) sites.push_back(site);
  }
  return sites;
}

}  // namespace gpufence::lint
