#include "schedulers/slurm/controller.h"

#include <cstdlib>

#include "base/subprocess.h"
#include "base/text.h"
#include "formats/hostlist.h"
#include "schedulers/slurm/gpu_list.h"

namespace gpufence {
namespace {

constexpr int kTimeLimitMs = 30'000;

using Strings = std::vector<std::string>;

// Shards are listed for every GPU as taken/total: "0/4,2/4".
void add_shared_gpus(std::string_view shares, Strings& lists) {
  const auto each = split(shares, ',');
  for (size_t position = 0; position < each.size(); ++position) {
    const auto share = cut(each[position], '/');
    if (share && parse_number<uint64_t>(share->first).value_or(0) > 0)
      lists.push_back(std::to_string(position));
  }
}

// From "gpu:a100:2(IDX:0,3),nic:1(IDX:0)".
std::string positions_in_gres(std::string_view gres) {
  Strings lists;
  for (std::string_view item : split(gres, ')')) {
    const auto parts = cut(item, '(');
    if (!parts) continue;
    const std::string_view name = split(split(parts->first, ',').back(), ':').front();
    if (name != "gpu" && name != "shard" && name != "mps") continue;
    const auto indices = after_prefix(parts->second, "IDX:");
    if (!indices) add_shared_gpus(parts->second, lists);
    if (indices && *indices != "N/A" && !indices->empty()) lists.emplace_back(*indices);
  }
  return join(lists, ",");
}

Strings words_of(std::string_view output) {
  const auto found = words(output);
  return {found.begin(), found.end()};
}

}  // namespace

Environment slurm_environment(const std::string& bin_folder, const std::string& slurm_conf,
                              const std::string& node_name) {
  Strings entries{text("PATH={}{}/usr/local/bin:/usr/bin:/bin", bin_folder, bin_folder.empty() ? "" : ":")};
  if (!slurm_conf.empty()) entries.push_back("SLURM_CONF=" + slurm_conf);
  if (!node_name.empty()) entries.push_back("SLURMD_NODENAME=" + node_name);
  return Environment(std::move(entries));
}

Strings gpus_in_job_details(std::string_view details, const Strings& node_names) {
  Strings found;
  for (const std::string_view line : lines(details)) {
    const auto fields = words(line);
    const auto nodes = fields.empty() ? std::nullopt : after_prefix(fields.front(), "Nodes=");
    const auto is_here = [&](const std::string& name) { return hostlist_contains(*nodes, name); };
    if (!nodes || std::none_of(node_names.begin(), node_names.end(), is_here)) continue;
    found.push_back(positions_in_gres(after_prefix(fields.back(), "GRES=").value_or("")));
  }
  return found;
}

Result<std::string> SlurmController::ask(const Strings& command) const {
  const auto in_child = [&]() -> Result<std::string> {
    clearenv();
    for (const std::string& entry : environment_.entries()) {
      // A user's own defaults for squeue would filter the answer.
      if (!entry.starts_with("SQUEUE_")) putenv(const_cast<char*>(entry.c_str()));
    }
    return output_of(command, kTimeLimitMs);
  };
  return ask_child(in_child, 2 * kTimeLimitMs);
}

Result<Strings> SlurmController::jobs_here(const Strings& filters) const {
  Strings command{"squeue", "--noheader", "--all", "--format=%A",
                  "--nodelist=" + environment_.get("SLURMD_NODENAME").value_or("localhost")};
  command.insert(command.end(), filters.begin(), filters.end());
  Strings ids = words_of(TRY(ask(command)));
  sort_job_ids(ids);
  return ids;
}

Result<Strings> SlurmController::running_jobs(uid_t uid) const {
  return jobs_here({"--states=RUNNING", text("--user={}", uid)});
}

Result<Strings> SlurmController::all_jobs() const {
  return jobs_here({});
}

Result<Strings> SlurmController::allocations_here(const std::string& job) const {
  const std::string details = TRY(ask({"scontrol", "--details", "show", "job", job}));
  // All names at once: a line that the user forged for one of them must never be the only match.
  Strings names = slurm_node_names(environment_);
  if (!environment_.has("SLURMD_NODENAME")) {
    const Strings aliases = words_of(TRY(ask({"scontrol", "show", "aliases"})));
    names.insert(names.end(), aliases.begin(), aliases.end());
  }
  return gpus_in_job_details(details, names);
}

Result<std::string> SlurmController::gpus_of(const std::string& job_id) const {
  Strings found = TRY(allocations_here(job_id));
  if (found.size() > 1) {
    // The id of an array or a heterogeneous job also stands for its other members. "7_3" and "7+0" do not.
    const std::string members = TRY(ask({"squeue", "--noheader", "--all", "--format=%A %i", "-j", job_id}));
    if (const auto member = field(members, job_id, ' ')) found = TRY(allocations_here(std::string(*member)));
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return fail("Slurm job {} is not running on this node ({})", job_id, host_name())
        .hint("start gpufence on the job's node: srun gpufence ...");
  }
  // scontrol prints a job's name and comment as they are, so these can hold a line that looks like Slurm's.
  return fail("scontrol shows more than one allocation on this node for Slurm job {}", job_id)
      .hint("take any line break out of the job's name, comment and paths");
}

}  // namespace gpufence
