#include <map>

#include "base/quote.h"
#include "formats/setting_names.h"
#include "status/enforcement.h"
#include "status/views.h"

namespace gpufence::status {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char c : printable(value))
    escaped += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return text("{}=\"{}\"", name, escaped);
}

// Values by their labels, which must not repeat.
using Series = std::map<std::string, std::string>;

std::string metric(std::string_view type, std::string_view name, std::string_view help,
                   const Series& series) {
  if (series.empty()) return "";
  std::string block = text("# HELP gpufence_{0} {1}\n# TYPE gpufence_{0} {2}\n", name, help, type);
  for (const auto& [labels, value] : series)
    block += text("gpufence_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
  return block;
}

std::string gauge(std::string_view name, std::string_view help, const Series& series) {
  return metric("gauge", name, help, series);
}

const char* flag(bool value) {
  return value ? "1" : "0";
}

}  // namespace

std::string as_metrics(const Enforcement& enforcement) {
  Series modes, adapters;
  for (const Mode mode : {Mode::off, Mode::report, Mode::enforce})
    modes[label("mode", name_of(mode))] = flag(mode == enforcement.config.mode);
  for (const auto& [name, is_in_force] : enforcement.adapters)
    adapters[label("adapter", name)] = flag(is_in_force);
  return gauge("mode", "Whether the adapters are in this mode.", modes) +
         gauge("settings_valid", "Whether the settings load without a mistake.",
               {{"", flag(enforcement.has_valid_settings)}}) +
         gauge("adapter_in_force", "Whether the adapter is set up, and the mode is not off.", adapters) +
         gauge("guard_in_force", "Whether the guard keeps others from a held GPU.",
               {{label("guard", name_of(enforcement.config.guard)), flag(enforcement.is_guarded)}}) +
         metric("counter", "refusals_total", "Starts that an adapter refused, or in report mode would have.",
                {{label("mode", name_of(Mode::enforce)), std::to_string(enforcement.refused)},
                 {label("mode", name_of(Mode::report)), std::to_string(enforcement.would_refuse)}});
}

std::string as_metrics(const Status& status) {
  Series info, holders, held, trespassers, idle, used, total, busy;
  for (const Row& row : status.rows) {
    const Gpu& gpu = status.node[row.gpu.gpu];
    const std::string id = label("gpu", status.node.id_of(row.gpu));
    info[text("{},{},{},{}", id, label("vendor", name_of(gpu.vendor)), label("pci", gpu.pci),
              label("model", row.gpu.mig ? gpu.mig[*row.gpu.mig].model : gpu.model))] = "1";
    if (!row.gpu.mig && !gpu.mig.empty())
      continue;  // its instances are counted, and sums must not count twice
    holders[id] = std::to_string(row.holds.size());
    trespassers[id] = std::to_string(row.trespassers.size());
    idle[id] = row.is_idle ? "1" : "0";
    if (row.load.memory_used) used[id] = std::to_string(*row.load.memory_used);
    if (row.load.memory_total) total[id] = std::to_string(*row.load.memory_total);
    if (row.load.busy_percent) busy[id] = text("{}", *row.load.busy_percent / 100.0);
    for (const ShownHold& shown : row.holds) {
      const Job job = shown.job();
      held[text("{},{},{},{},{}", id, label("user", shown.user), label("scheduler", job.scheduler),
                label("job_id", job.id), label("fence", shown.hold.fence))] =
          shown.hold.since != 0 ? std::to_string(std::max<int64_t>(status.now - shown.hold.since, 0)) : "NaN";
    }
  }
  return gauge("gpu_info", "A GPU or MIG instance of this node.", info) +
         gauge("gpu_holders", "Jobs and leases that hold the GPU.", holders) +
         gauge("gpu_held_seconds", "For how long a job or lease has held the GPU.", held) +
         gauge("gpu_trespassers", "Processes that use the GPU without having been given it.", trespassers) +
         gauge("gpu_idle", "Whether the GPU is held and doing nothing.", idle) +
         gauge("gpu_memory_used_bytes", "Memory in use.", used) +
         gauge("gpu_memory_size_bytes", "Memory in all.", total) +
         gauge("gpu_utilisation_ratio", "The share of recent time in which the GPU was busy.", busy) +
         gauge("queue_length", "Requests that wait for a lease.",
               {{"", std::to_string(status.queue.size())}}) +
         gauge("sees_all_processes", "Whether every trespasser would be noticed.",
               {{"", status.sees_all_processes ? "1" : "0"}});
}

}  // namespace gpufence::status
