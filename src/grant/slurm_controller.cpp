#include "grant/slurm_controller.h"

#include "base/subprocess.h"
#include "base/text.h"
#include "formats/hostlist.h"
#include "grant/slurm_gpus.h"

namespace gpufence {
namespace {

constexpr int kTimeLimitMs = 30'000;

// From "gpu:a100:2(IDX:0,3),nic:1(IDX:0)".
std::string gpus_in_gres(std::string_view gres) {
  std::vector<std::string> lists;
  for (std::string_view item : split(gres, ')')) {
    const auto parts = cut(item, '(');
    if (!parts) continue;
    const std::string_view name = split(split(parts->first, ',').back(), ':').front();
    const auto indices = after_prefix(parts->second, "IDX:");
    if (name == "gpu" && indices && *indices != "N/A" && !indices->empty()) lists.emplace_back(*indices);
  }
  return join(lists, ",");
}

}  // namespace

std::optional<std::string> gpus_in_job_details(std::string_view details,
                                               const std::vector<std::string>& node_names) {
  for (const std::string_view line : lines(details)) {
    const auto fields = words(line);
    const auto nodes = fields.empty() ? std::nullopt : after_prefix(fields.front(), "Nodes=");
    const auto is_here = [&](const std::string& name) { return hostlist_contains(*nodes, name); };
    if (!nodes || std::none_of(node_names.begin(), node_names.end(), is_here)) continue;
    return gpus_in_gres(after_prefix(fields.back(), "GRES=").value_or(""));
  }
  return std::nullopt;
}

Result<std::vector<std::string>> ask_slurm_for_jobs(const Process& process) {
  const std::string node = process.environment.get("SLURMD_NODENAME").value_or("localhost");
  const std::string output =
      TRY(output_of({"squeue", "--noheader", "--all", "--states=RUNNING", "--sort=i", "--format=%A",
                     text("--user={}", process.uid), "--nodelist=" + node},
                    kTimeLimitMs));
  const auto ids = words(output);
  return std::vector<std::string>(ids.begin(), ids.end());
}

Result<std::string> ask_slurm_for_gpus(const Process& process, const std::string& job_id) {
  const std::string details = TRY(output_of({"scontrol", "--details", "show", "job", job_id}, kTimeLimitMs));
  if (auto gpus = gpus_in_job_details(details, slurm_node_names(process.environment))) return *gpus;
  const std::string aliases = output_of({"scontrol", "show", "aliases"}, kTimeLimitMs).value_or("");
  const auto names = words(aliases);
  if (auto gpus = gpus_in_job_details(details, {names.begin(), names.end()})) return *gpus;
  return fail("Slurm job {} is not running on this node ({})", job_id, host_name())
      .hint("start gpufence on the job's node: srun gpufence ...");
}

}  // namespace gpufence
