#include "status/views.h"

#include "base/json.h"

namespace gpufence::status {
namespace {

Json holder_json(const Status& status, const Holder& holder) {
  const Job job = holder.job.value_or(Job{});
  return Json{{"user", string_or_null(holder.user)},
              {"uid", holder.uid},
              {"scheduler", string_or_null(job.scheduler)},
              {"job_id", string_or_null(job.id)},
              {"pid", holder.pid},
              {"command", string_or_null(holder.command)},
              {"fence", string_or_null(holder.fence)},
              {"seconds", holder.since ? Json(std::max<int64_t>(status.now - *holder.since, 0)) : Json()},
              {"gpus", status.node.ids_of(holder.gpus)}};
}

Json row_json(const Status& status, const Row& row) {
  Json holders = Json::array();
  for (const Holder& holder : row.holders) holders.push_back(holder_json(status, holder));
  Json trespassers = Json::array();
  for (const Occupier& process : row.trespassers) {
    trespassers.push_back(Json{{"user", string_or_null(process.user)},
                               {"uid", process.uid},
                               {"pid", process.pid},
                               {"command", string_or_null(process.command)}});
  }
  return Json{{"id", status.node.id_of(row.gpu)},
              {"holders", holders},
              {"trespassers", trespassers},
              {"idle", row.is_idle},
              {"memory_used_bytes", row.load.memory_used},
              {"memory_total_bytes", row.load.memory_total},
              {"utilisation_percent", row.load.busy_percent}};
}

Json waiting_json(const Status& status, const Waiting& waiting) {
  const Need& need = waiting.ticket.need;
  Json ids = need.by_name ? Json::array() : Json();
  for (const std::string& address : need.by_name && !need.pools.empty() ? need.pools.front() : Addresses()) {
    const auto ref = status.node.at_address(address);
    ids.push_back(ref ? status.node.id_of(*ref) : address);
  }
  return Json{{"user", waiting.user},
              {"uid", waiting.ticket.lease.uid},
              {"pid", waiting.ticket.lease.leader.pid},
              {"command", string_or_null(waiting.command)},
              {"count", need.count},
              {"gpus", ids},
              {"seconds", std::max<int64_t>(status.now - waiting.ticket.lease.since, 0)},
              {"suspended", waiting.is_suspended}};
}

}  // namespace

Json as_json(const Status& status) {
  Json gpus = Json::array();
  for (auto row = status.rows.begin(); row != status.rows.end();) {
    const auto index = status.node.visible_index(row->gpu.gpu);
    Json gpu = row_json(status, *row);
    gpu["index"] = index ? Json(value_of(*index)) : Json();
    gpu["host_index"] = value_of(row->gpu.gpu);
    Json instances = Json::array();
    for (++row; row != status.rows.end() && row->gpu.mig; ++row) instances.push_back(row_json(status, *row));
    gpu["mig"] = instances;
    gpus.push_back(gpu);
  }
  Json queue = Json::array();
  for (const Waiting& waiting : status.queue) queue.push_back(waiting_json(status, waiting));
  return Json{{"gpus", gpus},
              {"queue", queue},
              {"sees_all_processes", status.sees_all_processes},
              {"notes", status.notes}};
}

}  // namespace gpufence::status
