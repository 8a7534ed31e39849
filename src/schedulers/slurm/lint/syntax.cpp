#include "schedulers/slurm/lint/syntax.h"

#include <array>

#include "base/text.h"

namespace gpufence::lint {
namespace {

// The only keys that may have further settings after them on their line.
constexpr std::array<std::string_view, 7> kRecordKeys{"NodeName",     "PartitionName", "DownNodes", "NodeSet",
                                                      "FrontendName", "PowerAction",   "Name"};
constexpr std::array<std::string_view, 3> kGresStarts{"NodeName", "Name", "AutoDetect"};
constexpr std::array<std::string_view, 25> kBooleanKeys{"AllowSpecResourcesUsage",
                                                        "CgroupAutomount",
                                                        "CgroupJobIdPaths",
                                                        "ConstrainCores",
                                                        "ConstrainDevices",
                                                        "ConstrainKmemSpace",
                                                        "ConstrainRAMSpace",
                                                        "ConstrainSwapSpace",
                                                        "Default",
                                                        "DisableRootJobs",
                                                        "EnableControllers",
                                                        "ExclusiveTopo",
                                                        "ExclusiveUser",
                                                        "Hidden",
                                                        "IgnoreSystemd",
                                                        "IgnoreSystemdOnFailure",
                                                        "LLN",
                                                        "MemoryLimitEnforcement",
                                                        "PowerDownOnIdle",
                                                        "PriorityFavorSmall",
                                                        "ReqResv",
                                                        "RootOnly",
                                                        "SignalChildrenProcesses",
                                                        "TrackWCKey",
                                                        "UsePAM"};
// Slurm takes a curly quote in these as part of a name, and then fails to find that name.
constexpr std::array<std::string_view, 13> kNamingKeys{
    "NodeName", "Gres", "GresTypes", "TaskPlugin", "SelectType",    "PrologFlags", "CgroupPlugin",
    "Name",     "Type", "File",      "Files",      "MultipleFiles", "Flags"};

template <typename Keys>
bool is_one_of(const SlurmSetting& setting, const Keys& keys) {
  return std::any_of(keys.begin(), keys.end(), [&](std::string_view key) {
    return key.size() == setting.key.size() && setting.is(key);
  });
}

Fault fault_on(const SlurmLine& line, std::string message, std::string fix) {
  return syntax_fault(line.place(), std::move(message), std::move(fix), line.content);
}

Fault stray_text(const SlurmLine& line, std::string_view rest) {
  if (line.first.key.empty() && equals_ignoring_case(words(rest)[0], "include")) {
    return fault_on(line, "Slurm knows Include only at the very start of a line, with a file name",
                    "write Include FILE with nothing before it");
  }
  if (rest.ends_with('=') && words(rest).size() <= 2) {
    return fault_on(line, text("{} has no value", excerpt(rest)), "give it a value, or remove it");
  }
  return fault_on(
      line, text("{} is not key=value", excerpt(rest)),
      "remove any space inside a list, put a value that has spaces in quotes, or start a comment with #");
}

std::optional<Fault> setting_fault(const SlurmLine& line, const SlurmSetting& setting,
                                   const KnownFile& kind) {
  const bool is_first = setting.key.data() == line.first.key.data();
  const bool is_gres = &kind == &kGresConf;
  const bool may_follow = is_one_of(line.first, kRecordKeys) && !(is_gres && setting.is("NodeName"));
  if (!is_first && !may_follow) {
    return fault_on(
        line, text("{} cannot follow {} on a line", setting.key, line.first.key),
        is_gres ? "start the line with NodeName, or with Name where it is for every node"
                : "put each setting on its own line; if these belong to the line above, end that with \\");
  }
  if (is_first && setting.is("Gres")) {
    return fault_on(line, "Gres is not on a NodeName line", "end the line above with \\");
  }
  const auto wrong = [&](const char* wanted) {
    return fault_on(line, text("{} is {}, which is not {}", setting.key, excerpt(setting.value), wanted),
                    text("write {}", wanted));
  };
  if (is_one_of(setting, kBooleanKeys) && !slurm_boolean(setting.value)) return wrong("yes or no");
  if (is_one_of(setting, kNamingKeys) && looks_pasted(setting.value)) return wrong("a plain name");
  return std::nullopt;
}

}  // namespace

std::optional<Fault> slurm_syntax_fault(const SlurmLine& line, const KnownFile& kind) {
  std::string_view rest = line.content;
  while (const auto setting = take_slurm_setting(rest)) {
    if (auto fault = setting_fault(line, *setting, kind)) return fault;
  }
  if (!rest.empty()) return stray_text(line, trim(rest));
  if (&kind != &kGresConf || line.first.key.empty() || is_one_of(line.first, kGresStarts))
    return std::nullopt;
  return fault_on(line,
                  text("a line of gres.conf cannot start with {}, so slurmd does not start", line.first.key),
                  "start the line with NodeName, Name or AutoDetect, or move it to the file that it is for");
}

}  // namespace gpufence::lint
