#include "lint/inputs.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "lint/linters.h"

namespace gpufence::lint {
namespace {

constexpr std::string_view kFilesWithoutRules = "enroot.conf nvliblist.conf";

std::vector<const KnownFile*> known_files() {
  std::vector<const KnownFile*> files;
  for (const Linter* linter : linters())
    files.insert(files.end(), linter->files.begin(), linter->files.end());
  return files;
}

std::string what_is_read() {
  std::vector<std::string> names;
  for (const Linter* linter : linters()) {
    for (const std::string_view name : words(linter->file_names)) names.emplace_back(name);
  }
  return text("lint reads {} and {}", join({names.begin(), names.end() - 1}, ", "), names.back());
}

std::string copy_folder_for(const std::string& folder) {
  const std::string real = real_path(folder) + "/";
  return real == "//" || real.starts_with("/etc/") ? "" : folder;
}

void look_in(const std::string& folder, SiteFiles& site) {
  const std::string own_name = text("{}/", base_name(real_path(folder)));
  for (const KnownFile* known : known_files()) {
    for (const std::string_view name : words(known->names)) {
      const std::string path = path_in(folder, after_prefix(name, own_name).value_or(name));
      if (site[*known].empty() && exists(path)) site.paths[known] = path;
    }
  }
}

Result<SiteFiles> site_in_folder(const std::string& folder) {
  SiteFiles site;
  site.copy_folder = copy_folder_for(folder);
  for (const std::string& base : {folder, path_in(folder, "etc")}) {
    look_in(base, site);
    for (const Linter* linter : linters()) {
      for (const std::string_view name : words(linter->subfolders)) look_in(path_in(base, name), site);
    }
  }
  for (const Linter* linter : linters()) {
    if (linter->look_further != nullptr) linter->look_further(folder, site);
  }
  const std::vector<std::string_view> others = words(kFilesWithoutRules);
  const auto is_there = [&](std::string_view name) { return exists(path_in(folder, name)); };
  if (!site.paths.empty() || std::any_of(others.begin(), others.end(), is_there)) return site;
  return fail("{} has no file that lint knows", folder).hint(what_is_read());
}

Result<SiteFiles> site_of_file(const std::string& path) {
  SiteFiles site;
  site.copy_folder = copy_folder_for(folder_of(path));
  const std::string_view name = base_name(path);
  if (contains(words(kFilesWithoutRules), name)) return site;
  const std::string tail = text("{}/{}", base_name(real_path(folder_of(path))), name);
  const std::vector<const KnownFile*> kinds = known_files();
  for (auto kind = kinds.rbegin(); kind != kinds.rend(); ++kind) {
    for (const std::string_view pattern : words((*kind)->patterns)) {
      if (fnmatch(std::string(pattern).c_str(), tail.c_str(), 0) != 0) continue;
      site.paths[*kind == &kToolkitConfig && has_our_settings(path) ? &kOwnConfig : *kind] = path;
      return site;
    }
  }
  return fail("cannot tell from its name what kind of file {} is", path)
      .hint(what_is_read())
      .hint("for a file that one of those includes, name that one, or its folder");
}

Result<SiteFiles> site_of(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (access(path.c_str(), R_OK) != 0) return fail_errno("cannot read {}", path);
  return exists(path + "/.") ? site_in_folder(path) : site_of_file(path);
}

Result<SiteFiles> own_site() {
  SiteFiles site;
  for (const KnownFile* known : known_files()) {
    if (const auto path = known->find != nullptr ? known->find() : std::nullopt) site.paths[known] = *path;
    for (const std::string_view path : words(known->usual)) {
      if (site[*known].empty() && exists(std::string(path))) site.paths[known] = path;
    }
  }
  if (!site.paths.empty()) return site;
  return fail("this node has no file that lint knows in the usual places")
      .hint(what_is_read())
      .hint("name the files or their folder");
}

std::string shared_folder(const Linter& linter, const SiteFiles& site) {
  for (const KnownFile* known : linter.files) {
    if (known->shares_a_folder && !site[*known].empty()) return folder_of(site[*known]);
  }
  return "";
}

// False where the two cannot be one site.
bool merge_into(SiteFiles& site, const SiteFiles& more) {
  const auto differ = [](const std::string& ours, const std::string& theirs) {
    return !ours.empty() && !theirs.empty() && ours != theirs;
  };
  for (const auto& [known, path] : more.paths) {
    if (differ(site[*known], path)) return false;
  }
  for (const Linter* linter : linters()) {
    if (differ(shared_folder(*linter, site), shared_folder(*linter, more))) return false;
  }
  if (site.copy_folder.empty()) site.copy_folder = more.copy_folder;
  site.paths.insert(more.paths.begin(), more.paths.end());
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
