#include "status/views.h"

namespace gpufence::status {
namespace {

Json holder_json(const Status& status, const Holder& holder) {
  const Job job = holder.job.value_or(Job{});
  return Json::object()
      .set("user", Json::string_or_null(holder.user))
      .set("uid", holder.uid)
      .set("scheduler", Json::string_or_null(job.scheduler))
      .set("job_id", Json::string_or_null(job.id))
      .set("pid", holder.pid)
      .set("command", Json::string_or_null(holder.command))
      .set("fence", Json::string_or_null(holder.fence))
      .set("seconds", holder.since ? Json(std::max<int64_t>(status.now - *holder.since, 0)) : Json())
      .set("gpus", status.node.ids_of(holder.gpus));
}

Json row_json(const Status& status, const Row& row) {
  Json holders = Json::array();
  for (const Holder& holder : row.holders) holders.push(holder_json(status, holder));
  Json trespassers = Json::array();
  for (const Occupier& process : row.trespassers) {
    trespassers.push(Json::object()
                         .set("user", Json::string_or_null(process.user))
                         .set("uid", process.uid)
                         .set("pid", process.pid)
                         .set("command", Json::string_or_null(process.command)));
  }
  return Json::object()
      .set("id", status.node.id_of(row.gpu))
      .set("holders", holders)
      .set("trespassers", trespassers)
      .set("idle", row.is_idle)
      .set("memory_used_bytes", row.load.memory_used)
      .set("memory_total_bytes", row.load.memory_total)
      .set("utilisation_percent", row.load.busy_percent);
}

Json waiting_json(const Status& status, const Waiting& waiting) {
  const Need& need = waiting.ticket.need;
  Json ids = need.by_name ? Json::array() : Json();
  for (const std::string& address : need.by_name && !need.pools.empty() ? need.pools.front() : Addresses()) {
    const auto ref = status.node.at_address(address);
    ids.push(ref ? status.node.id_of(*ref) : address);
  }
  return Json::object()
      .set("user", waiting.user)
      .set("uid", waiting.ticket.uid)
      .set("pid", waiting.ticket.pid)
      .set("command", waiting.ticket.command)
      .set("count", need.count)
      .set("gpus", ids)
      .set("seconds", std::max<int64_t>(status.now - waiting.ticket.since_ms / 1000, 0))
      .set("suspended", waiting.is_suspended);
}

}  // namespace

Json as_json(const Status& status, Json document) {
  Json gpus = Json::array();
  for (auto row = status.rows.begin(); row != status.rows.end();) {
    const auto index = status.node.visible_index(row->gpu.gpu);
    Json gpu = row_json(status, *row);
    gpu.set("index", index ? Json(value_of(*index)) : Json()).set("host_index", value_of(row->gpu.gpu));
    Json instances = Json::array();
    for (++row; row != status.rows.end() && row->gpu.mig; ++row) instances.push(row_json(status, *row));
    gpus.push(gpu.set("mig", instances));
  }
  Json queue = Json::array();
  for (const Waiting& waiting : status.queue) queue.push(waiting_json(status, waiting));
  return document.set("gpus", gpus)
      .set("queue", queue)
      .set("sees_all_processes", status.sees_all_processes)
      .set("notes", status.notes);
}

}  // namespace gpufence::status
