// Rules about gres.conf, and its agreement with the Gres= of each node.
#include <array>

#include "base/text.h"
#include "schedulers/slurm/lint/rules.h"

namespace gpufence::lint {
namespace {

constexpr size_t kNodeListsNamed = 3;

const std::vector<NodeGroup>& groups_of(const SlurmSite& site) {
  static const std::vector<NodeGroup> none;
  return site.slurm ? site.slurm->groups : none;
}

bool has_files(const DeviceLine* line) {
  return !line->paths.empty();
}

// Whether gres.conf alone says which GPUs these nodes have, so that it can be compared with slurm.conf.
bool lists_its_gpus(const NodeGroup& group) {
  return group.autodetect.empty() && !group.lines.empty() &&
         std::all_of(group.lines.begin(), group.lines.end(), has_files);
}

// For an empty type, all of them.
uint64_t gpus_of_type(const NodeGroup& group, std::string_view type) {
  uint64_t count = 0;
  for (const DeviceLine* line : group.lines) {
    if (type.empty() || equals_ignoring_case(line->type, type)) count += line->gpu_count();
  }
  return count;
}

const GpuCount* unknown_type(const NodeGroup& group) {
  for (const GpuCount& wanted : group.nodes->gpus) {
    if (gpus_of_type(group, wanted.type) == 0) return &wanted;
  }
  return nullptr;
}

// The Gres= items that would agree with gres.conf.
std::string gres_as_listed(const NodeGroup& group, bool with_types) {
  std::map<std::string, uint64_t> counts;
  for (const DeviceLine* line : group.lines) counts[with_types ? line->type : ""] += line->gpu_count();
  std::vector<std::string> items;
  items.reserve(counts.size());
  for (const auto& [type, count] : counts)
    items.push_back(text("gpu:{}{}{}", type, type.empty() ? "" : ":", count));
  return join(items, ",");
}

// "/dev/nvidia0-3" is what a web page leaves of "/dev/nvidia[0-3]".
bool ends_with_bare_range(std::string_view name) {
  const auto range = cut(name.substr(name.find_last_not_of("0123456789-") + 1), '-');
  return range && parse_number<int>(range->first) && parse_number<int>(range->second);
}

std::string lost_brackets_hint(const DeviceLine& line) {
  for (const std::string& path : line.paths) {
    if (parse_number<int>(path) || ends_with_bare_range(path)) {
      return text("; File={} seems to have lost its brackets", line.files);
    }
  }
  return "";
}

bool has_wrong_count(const DeviceLine* line) {
  return has_files(line) && line->count && slurm_count(*line->count) != line->gpu_count();
}

void compare_totals(const NodeGroup& group, Report& report) {
  const auto add = [&](Severity severity, uint64_t wanted, const std::string& type, const char* effect) {
    std::string hint;
    for (const DeviceLine* line : group.lines) hint = hint.empty() ? lost_brackets_hint(*line) : hint;
    report.add(
        severity, group.nodes->place,
        text("{} has {}{} in Gres= but {} in gres.conf, so {}{}", group.label(), counted(wanted, "GPU"),
             type.empty() ? "" : " of type " + type, gpus_of_type(group, type), effect, hint),
        text("correct the File lines in gres.conf, or write {} in Gres=",
             gres_as_listed(group, !group.nodes->gpus[0].type.empty())));
  };
  uint64_t total = 0;
  for (const GpuCount& wanted : group.nodes->gpus) {
    total += wanted.count;
    if (gpus_of_type(group, wanted.type) < wanted.count) {
      return add(Severity::error, wanted.count, wanted.type, "Slurm drains the node");
    }
  }
  const uint64_t listed = gpus_of_type(group, "");
  if (listed < total) add(Severity::error, total, "", "Slurm drains the node");
  if (listed > total) add(Severity::warning, total, "", "the others stay open to every job");
}

bool names_any(const DeviceLine& line, std::string_view prefix) {
  return std::any_of(line.paths.begin(), line.paths.end(),
                     [&](const std::string& path) { return path.starts_with(prefix); });
}

bool is_amd_type(std::string_view written) {
  const std::string type = lower(written);
  if (type.starts_with("mi") && parse_number<int>(type.substr(2, 1))) return true;
  return has_text(type, "amd") || has_text(type, "instinct") || has_text(type, "radeon") ||
         has_text(type, "gfx");
}

bool sets_both_masks(std::string_view written) {
  const std::string flags = lower(written);
  const bool chooses = has_text(flags, "_gpu_env") || has_text(flags, "opencl_env");
  return !chooses || (has_text(flags, "amd_gpu_env") && has_text(flags, "nvidia_gpu_env"));
}

void gres_file_missing(const SlurmSite& site, Report& report) {
  std::vector<std::string> unlisted;
  size_t unlisted_nodes = 0;
  for (const NodeGroup& group : groups_of(site)) {
    if (!group.autodetect.empty()) continue;
    if (group.lines.empty() && unlisted.size() < kNodeListsNamed) {
      const bool is_suspect = group.size == 1 && ends_with_bare_range(group.label());
      unlisted.push_back(group.label() + (is_suspect ? " (a range that has lost its brackets?)" : ""));
    } else if (group.lines.empty()) {
      unlisted_nodes += group.size;
    }
    for (const DeviceLine* line : group.lines) {
      if (has_files(line)) continue;
      report.add(Severity::error, line->place,
                 text("this GPU line has no File, so Slurm drops the GPUs of {}", group.label()),
                 "add the device files, as in File=/dev/nvidia[0-3], or set AutoDetect");
    }
  }
  if (unlisted.empty() || !site.slurm || !site.slurm->gres) return;
  if (unlisted_nodes > 0) unlisted.push_back(counted(unlisted_nodes, "other node"));
  report.add(Severity::error, {site.slurm->gres->path, 0},
             text("there is no GPU line for {}, so Slurm drops those GPUs", join(unlisted, ", ")),
             "add a line like NodeName=NODES Name=gpu File=/dev/nvidia[0-3], or set AutoDetect");
}

void gres_type_mismatch(const SlurmSite& site, Report& report) {
  for (const NodeGroup& group : groups_of(site)) {
    const GpuCount* wanted = lists_its_gpus(group) ? unknown_type(group) : nullptr;
    if (wanted == nullptr) continue;
    report.add(Severity::error, group.nodes->place,
               text("{} has type {} in Gres=, but none of its lines in gres.conf has that Type",
                    group.label(), excerpt(wanted->type)),
               text("write Type={} in gres.conf, or {} in Gres=", wanted->type, gres_as_listed(group, true)));
  }
}

void gres_count_mismatch(const SlurmSite& site, Report& report) {
  for (const NodeGroup& group : groups_of(site)) {
    bool comparable = lists_its_gpus(group) && unknown_type(group) == nullptr;
    for (const DeviceLine* line : group.lines) {
      if (!has_wrong_count(line)) continue;
      comparable = false;
      report.add(
          Severity::error, line->place,
          text("count does not match File value: Count is {} but the line has {}, so slurmd does not start{}",
               line->count.value_or(""), counted(line->gpu_count(), "GPU"), lost_brackets_hint(*line)),
          text("correct the files, or set Count={}", line->gpu_count()));
    }
    if (comparable) compare_totals(group, report);
  }
}

void gres_file_duplicate(const SlurmSite& site, Report& report) {
  std::vector<std::pair<std::string_view, const DeviceLine*>> uses;
  for (const NodeGroup& group : groups_of(site)) {
    uses.clear();
    for (const DeviceLine* line : group.lines) {
      if (line->multiple_files) continue;
      for (const std::string& path : line->paths) uses.emplace_back(path, line);
    }
    // The lines are elements of one vector, so their addresses are in the order of the file.
    std::sort(uses.begin(), uses.end());
    for (size_t i = 1; i < uses.size(); ++i) {
      if (uses[i].first != uses[i - 1].first) continue;
      const Place& earlier = uses[i - 1].second->place;
      report.add(Severity::error, uses[i].second->place,
                 text("duplicate device file name: {} of {} is also at {}:{}", uses[i].first, group.label(),
                      earlier.file, earlier.line),
                 "list each device once");
    }
  }
}

void render_node_missing(const SlurmSite& site, Report& report) {
  for (const NodeGroup& group : groups_of(site)) {
    for (const DeviceLine* line : group.lines) {
      if (!names_any(*line, "/dev/dri/card") && !names_any(*line, "/dev/kfd")) continue;
      if (names_any(*line, "/dev/dri/renderD") || names_any(*line, "/dev/nvidia")) continue;
      report.add(Severity::error, line->place,
                 "this GPU line names no render node; ROCm computes through that node, which stays open to "
                 "every job",
                 text("name the GPUs' render nodes, as in File=/dev/dri/renderD{}, or set AutoDetect=rsmi",
                      line->gpu_count() == 1 ? "128" : text("[128-{}]", 127 + line->gpu_count())));
    }
  }
}

void amd_masks_stacked(const SlurmSite& site, Report& report) {
  for (const NodeGroup& group : groups_of(site)) {
    if (!group.autodetect.empty()) continue;
    // A line without Flags has those of the node's GPU line before it, whatever their types.
    bool stacked = true;
    for (const DeviceLine* line : group.lines) {
      if (line->flags) stacked = sets_both_masks(*line->flags);
      if (!stacked || !is_amd_type(line->type)) continue;
      report.add(Severity::warning, line->place,
                 "Slurm sets both ROCR_VISIBLE_DEVICES and CUDA_VISIBLE_DEVICES for these AMD GPUs, and ROCm "
                 "applies "
                 "the second to what the first left",
                 "on every GPU line of these nodes, set Flags=amd_gpu_env");
    }
  }
}

void autodetect_invalid(const SlurmSite& site, Report& report) {
  if (!site.slurm || !site.slurm->gres) return;
  const auto check = [&](const std::optional<std::string>& value, const Place& place) {
    if (!value || autodetect_plugin(*value)) return;
    report.add(Severity::error, place,
               text("unknown autodetect flag {}, so Slurm finds no GPUs", excerpt(*value)),
               "write AutoDetect=nvml for NVIDIA, rsmi for AMD or oneapi for Intel");
  };
  const Setting global = site.slurm->gres->get("AutoDetect");
  check(global.value, global.place);
  for (const DeviceLine& line : site.slurm->lines) check(line.autodetect, line.place);
}

void gres_not_offered(const SlurmFacts& facts, Report& report) {
  // A dynamic node has its Gres= on slurmd's command line.
  if (facts.slurm.get("MaxNodeCount").value) return;
  for (const DeviceLine& line : facts.lines) {
    if (!line.is_gpu || (!facts.nodes.empty() && line.node_without_gres.empty())) continue;
    report.add(Severity::warning, line.place,
               text("no Gres= in slurm.conf offers these GPUs{}, so no job can ask for them",
                    line.node_without_gres.empty() ? "" : " of " + line.node_without_gres),
               text("add Gres=gpu:{} to the NodeName line in slurm.conf, or remove this line",
                    std::max<size_t>(line.gpu_count(), 1)));
  }
}

constexpr std::array kRules{
    Rule{"slurm-gres-file-missing", gres_file_missing},
    Rule{"slurm-gres-type-mismatch", gres_type_mismatch},
    Rule{"slurm-gres-count-mismatch", gres_count_mismatch},
    Rule{"slurm-gres-file-duplicate", gres_file_duplicate},
    Rule{"slurm-render-node-missing", render_node_missing},
    Rule{"slurm-amd-masks-stacked", amd_masks_stacked},
    Rule{"slurm-autodetect-invalid", autodetect_invalid},
};

}  // namespace

void apply_offer_rule(const SlurmFacts& facts, Inspection& inspection) {
  inspection.apply(std::array{Rule{"slurm-gres-not-offered", gres_not_offered}}, facts);
}

void apply_gres_rules(const SlurmSite& site, Inspection& inspection) {
  inspection.apply(kRules, site);
}

}  // namespace gpufence::lint
