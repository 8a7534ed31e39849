#include "status/views.h"

#include "base/json.h"

namespace gpufence::status {
namespace {

template <typename Number>
Json unless_zero(Number number) {
  return number != 0 ? Json(number) : Json();
}

Json seconds_since(const Status& status, int64_t start) {
  return start != 0 ? Json(std::max<int64_t>(status.now - start, 0)) : Json();
}

Json hold_json(const Status& status, const ShownHold& shown) {
  const Hold& hold = shown.hold;
  const auto use = status.uses.find(hold.record_name());
  return Json{{"id", string_or_null(shown.is_job() ? hold.job : hold.id)},
              {"name", string_or_null(hold.name)},
              {"user", string_or_null(shown.user)},
              {"uid", hold.uid != monitor::kUnknownUser ? Json(hold.uid) : Json()},
              {"scheduler", string_or_null(shown.job().scheduler)},
              {"job_id", string_or_null(hold.job)},
              {"pid", unless_zero(shown.pid)},
              {"command", string_or_null(shown.command)},
              {"leftover", shown.is_leftover},
              {"fence", string_or_null(hold.fence)},
              {"seconds", seconds_since(status, hold.since)},
              {"until", unless_zero(hold.until)},
              {"memory_share_bytes", unless_zero(hold.memory)},
              {"memory_used_bytes", use != status.uses.end() ? Json(use->second.memory) : Json()},
              {"gpus", status.node.ids_of(parts_at(status.node, hold.gpus))}};
}

Json reservation_json(const Status& status, const ShownHold& shown) {
  const Hold& hold = shown.hold;
  return Json{{"id", hold.id},
              {"name", string_or_null(hold.name)},
              {"user", shown.user},
              {"uid", hold.uid},
              {"gpus", status.node.ids_of(parts_at(status.node, hold.gpus))},
              {"start", hold.since},
              {"end", hold.until}};
}

Json row_json(const Status& status, const Row& row) {
  Json holders = Json::array();
  for (const ShownHold& shown : row.holds) holders.push_back(hold_json(status, shown));
  Json trespassers = Json::array();
  for (const Trespasser& trespasser : row.trespassers) {
    trespassers.push_back(Json{{"user", string_or_null(trespasser.user)},
                               {"uid", trespasser.process.uid},
                               {"pid", trespasser.process.id.pid},
                               {"command", string_or_null(trespasser.command)},
                               {"before_hold", trespasser.process.is_spared}});
  }
  return Json{{"id", status.node.id_of(row.gpu)},
              {"holders", holders},
              {"trespassers", trespassers},
              {"idle", row.is_idle},
              {"idle_seconds", seconds_since(status, row.idle_since)},
              {"drained", row.drain.has_value()},
              {"drain_reason", string_or_null(row.drain ? row.drain->hold.name : "")},
              {"reservation", string_or_null(row.reservation ? row.reservation->hold.id : "")},
              {"set_aside_for",
               string_or_null(row.set_aside_for ? status.queue[*row.set_aside_for].ticket.lease.id : "")},
              {"memory_used_bytes", row.load.memory_used},
              {"memory_total_bytes", row.load.memory_total},
              {"utilisation_percent", row.load.busy_percent},
              {"temperature_celsius", row.load.celsius},
              {"power_watts", row.load.watts}};
}

Json waiting_json(const Status& status, const Waiting& waiting) {
  const Need& need = waiting.ticket.need;
  Json ids = need.by_name ? Json::array() : Json();
  for (const std::string& address : need.by_name && !need.pools.empty() ? need.pools.front() : Addresses()) {
    const auto ref = status.node.at_address(address);
    ids.push_back(ref ? status.node.id_of(*ref) : address);
  }
  const Hold& lease = waiting.ticket.lease;
  return Json{{"id", lease.id},
              {"name", string_or_null(lease.name)},
              {"user", waiting.user},
              {"uid", lease.uid},
              {"pid", lease.leader.pid},
              {"command", string_or_null(waiting.command)},
              {"count", need.count},
              {"gpus", ids},
              {"seconds", seconds_since(status, lease.since)},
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
  Json reservations = Json::array();
  for (const ShownHold& shown : status.reservations) reservations.push_back(reservation_json(status, shown));
  return Json{{"gpus", std::move(gpus)},
              {"queue", std::move(queue)},
              {"reservations", reservations},
              {"sees_all_processes", status.sees_all_processes},
              {"notes", status.notes}};
}

}  // namespace gpufence::status
