#include "base/files.h"
#include "base/text.h"
#include "status/status.h"

namespace gpufence::status {
namespace {

// A container daemon starts its processes itself, often as root, so they bear no sign of whose they are.
bool may_be_its_container(const Occupier& process, const Holder& holder) {
  const std::string_view program = base_name(split(holder.command, ' ').front());
  const auto in_container = [](const std::string& path) {
    return has_text(path, "docker") || has_text(path, "libpod");
  };
  return (program == "docker" || program == "podman") &&
         std::any_of(process.cgroups.begin(), process.cgroups.end(), in_container);
}

bool is_part_of(const Occupier& process, const Holder& holder) {
  if (!holder.job) return process.lease == holder.token;
  // Anyone can export another job's variables.
  if (process.job && process.uid == holder.uid && process.job->scheduler == holder.job->scheduler &&
      process.job->id == holder.job->id && !holder.job->id.empty())
    return true;
  return !holder.cgroup.empty() &&
         std::any_of(process.cgroups.begin(), process.cgroups.end(),
                     [&](const auto& path) { return (path + "/").starts_with(holder.cgroup + "/"); });
}

// A process in a job or lease is judged by that, and any other by its user.
bool trespasses(const Occupier& process, const std::vector<Holder>& here,
                const std::vector<Holder>& everywhere) {
  const bool belongs_somewhere = process.lease || (process.job && !process.job->id.empty()) ||
                                 std::any_of(everywhere.begin(), everywhere.end(),
                                             [&](const Holder& h) { return is_part_of(process, h); });
  return std::none_of(here.begin(), here.end(), [&](const Holder& holder) {
    if (!holder.uid || !process.uid) return true;  // there is no telling
    return is_part_of(process, holder) || may_be_its_container(process, holder) ||
           (!belongs_somewhere && process.uid == holder.uid);
  });
}

Row row_for(const GpuRef& ref, const std::vector<Holder>& holders, const std::vector<Occupier>& occupiers,
            const Activity& activity) {
  const auto is_here = [&](const GpuRef& other) {
    return other.gpu == ref.gpu && (!ref.mig || other.mig == ref.mig);
  };
  const auto holders_of = [&](const auto& matches) {
    std::vector<Holder> found = holders;
    std::erase_if(found,
                  [&](const Holder& h) { return std::none_of(h.gpus.begin(), h.gpus.end(), matches); });
    return found;
  };
  Row row{.gpu = ref, .holders = holders_of(is_here), .load = {ref}};
  bool is_occupied = false;
  for (const Occupier& process : occupiers) {
    if (!is_here(process.gpu)) continue;
    is_occupied = true;
    if (trespasses(process, holders_of([&](const GpuRef& held) { return held == process.gpu; }), holders))
      row.trespassers.push_back(process);
  }
  for (const GpuLoad& load : activity.loads) {
    if (load.gpu == ref) row.load = load;
  }
  const bool looks_unused = !is_occupied && !contains(activity.partly_seen, ref.gpu);
  row.is_idle = !row.holders.empty() && (row.load.busy_percent ? row.load.busy_percent == 0U : looks_unused);
  return row;
}

}  // namespace

std::vector<Row> judge(const Node& node, const std::vector<Holder>& holders,
                       const std::vector<Occupier>& occupiers, const Activity& activity) {
  std::vector<Row> rows;
  for (const GpuRef& gpu : node.whole_gpus()) {
    rows.push_back(row_for(gpu, holders, occupiers, activity));
    for (const GpuRef& part : node.smallest_parts({gpu})) {
      if (part.mig) rows.push_back(row_for(part, holders, occupiers, activity));
    }
  }
  return rows;
}

}  // namespace gpufence::status
