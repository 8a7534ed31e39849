#include "schedulers/slurm/gres_conf.h"

#include "base/text.h"

namespace gpufence {
namespace {

// name[:type][:no_consume][:count][(sockets)]
std::optional<GpuCount> parse_gpu_item(std::string_view item) {
  const std::vector<std::string_view> parts = split(item.substr(0, item.find('(')), ':');
  if (!equals_ignoring_case(parts[0], "gpu")) return std::nullopt;
  GpuCount gpus{"", 1};
  for (size_t i = 1; i < parts.size(); ++i) {
    if (const auto count = i + 1 == parts.size() ? slurm_count(parts[i]) : std::nullopt) {
      gpus.count = *count;
    } else if (gpus.type.empty() && !equals_ignoring_case(parts[i], "no_consume")) {
      gpus.type = parts[i];
    }
  }
  return gpus;
}

}  // namespace

std::vector<GpuCount> gpus_in_gres(std::string_view gres) {
  std::vector<GpuCount> all;
  for (const std::string_view item : split(gres, ',')) {
    const auto gpus = parse_gpu_item(item);
    if (!gpus || gpus->count == 0) continue;
    const auto same =
        std::find_if(all.begin(), all.end(), [&](const GpuCount& other) { return other.type == gpus->type; });
    if (same != all.end()) {
      same->count += gpus->count;
    } else if (all.size() < kMaxGresFiles) {
      all.push_back(*gpus);
    }
  }
  return all;
}

std::optional<GresLine> parse_gres_line(const SlurmLine& line) {
  if (!line.first.is("Name") && !line.first.is("NodeName")) return std::nullopt;
  GresLine gres;
  gres.place = line.place();
  if (line.first.is("NodeName")) gres.nodes = line.first.value;
  for (std::string_view rest = line.content; const auto setting = take_slurm_setting(rest);) {
    if (setting->is("Name")) gres.is_gpu = equals_ignoring_case(setting->value, "gpu");
    if (setting->is("Type")) gres.type = setting->value;
    if (setting->is("Count")) gres.count = setting->value;
    if (setting->is("Flags")) gres.flags = setting->value;
    if (setting->is("AutoDetect")) gres.autodetect = setting->value;
    if (setting->is("File") || setting->is("Files") || setting->is("MultipleFiles")) {
      gres.files = setting->value;
      gres.multiple_files = setting->is("MultipleFiles");
    }
  }
  return gres;
}

std::optional<std::string_view> autodetect_plugin(std::string_view value) {
  const std::string wanted = lower(value);
  // Slurm looks for each name anywhere in the value, in this order.
  for (const std::string_view plugin : {"full", "nvml", "rsmi", "oneapi", "nrt", "nvidia"}) {
    if (has_text(wanted, plugin)) return plugin;
  }
  if (wanted == "off") return "off";
  return std::nullopt;
}

}  // namespace gpufence
