#include "monitor/figures.h"

#include "base/json.h"
#include "schedulers/jobs.h"

namespace gpufence::monitor {
namespace {

constexpr const char* kName = "figures";

ProcessId process_in(const Json& entry) {
  return {static_cast<pid_t>(number_at(entry, "pid")), number_at(entry, "start_tick")};
}

GpuProcess decode_process(const GpuRef& gpu, const Json& entry) {
  GpuProcess process{.gpu = gpu,
                     .id = process_in(entry),
                     .uid = integer_in(member(entry, "uid")),
                     .part_of = list_at(entry, "part_of"),
                     .computes = is_true_at(entry, "computes"),
                     .memory = static_cast<uint64_t>(number_at(entry, "memory")),
                     .is_spared = is_true_at(entry, "spared")};
  if (const std::string scheduler = text_at(entry, "scheduler"); !scheduler.empty())
    process.job = job_named(scheduler, text_at(entry, "job"));
  return process;
}

}  // namespace

Json history_record(const Trespass& trespass) {
  return {{"kind", "trespass"},
          {"id", std::to_string(trespass.process.pid)},
          {"uid", trespass.uid},
          {"scheduler", string_or_null(trespass.scheduler)},
          {"job", string_or_null(trespass.job)},
          {"gpus", trespass.gpus},
          {"start", trespass.start}};
}

Result<Figures> read_figures(const Node& node, const Ledger& ledger) {
  const Json record = TRY(ledger.beside().read(kName));
  Figures figures{.taken_ms = number_at(record, "taken_ms"),
                  .nvml_failure = text_at(record, "nvml_failure"),
                  .why_no_guard = text_at(record, "why_no_guard")};
  const auto each = [&](const char* key, const auto& take) {
    for (const Json& entry : member(record, key)) {
      if (const std::optional<GpuRef> ref = node.at_address(text_at(entry, "gpu"))) take(*ref, entry);
    }
  };
  each("loads", [&](const GpuRef& ref, const Json& entry) {
    const auto at = [&](const char* key) { return integer_in(member(entry, key)); };
    figures.loads.push_back({ref, at("used"), at("total"), at("busy"), at("celsius"), at("watts")});
  });
  each("processes", [&](const GpuRef& ref, const Json& entry) {
    figures.processes.push_back(decode_process(ref, entry));
  });
  each("faults", [&](const GpuRef& ref, const Json& entry) {
    figures.faults.push_back({ref.gpu, text_at(entry, "cause")});
  });
  for (const auto& [address, since] : member(record, "idle_since").items())
    figures.idle_since[address] = integer_in(since).value_or(0);
  for (const auto& [address, uuid] : member(record, "uuids").items())
    figures.uuids[address] = string_in(uuid).value_or("");
  for (const auto& [hold, use] : member(record, "uses").items()) {
    figures.uses[hold] = {number_at(use, "idle_since"), number_at(use, "idle_seconds"),
                          static_cast<uint64_t>(number_at(use, "memory")), is_true_at(use, "computes")};
  }
  for (const Json& entry : member(record, "trespasses")) {
    figures.trespasses.push_back({process_in(entry), static_cast<uid_t>(number_at(entry, "uid")),
                                  text_at(entry, "scheduler"), text_at(entry, "job"), list_at(entry, "gpus"),
                                  number_at(entry, "start")});
  }
  return figures;
}

Result<void> write_figures(const Node& node, const Ledger& ledger, const Figures& figures) {
  constexpr size_t kLongestJobId = 64;  // a process may claim any
  Json loads = Json::array(), processes = Json::array(), faults = Json::array(), trespasses = Json::array();
  for (const GpuLoad& load : figures.loads) {
    loads.push_back({{"gpu", node.address_of(load.gpu)},
                     {"used", load.memory_used},
                     {"total", load.memory_total},
                     {"busy", load.busy_percent},
                     {"celsius", load.celsius},
                     {"watts", load.watts}});
  }
  for (const GpuProcess& process : figures.processes) {
    const Job job = process.job.value_or(Job{});
    processes.push_back({{"gpu", node.address_of(process.gpu)},
                         {"pid", process.id.pid},
                         {"start_tick", process.id.start_tick},
                         {"uid", process.uid},
                         {"part_of", process.part_of},
                         {"scheduler", job.scheduler},
                         {"job", job.id.substr(0, kLongestJobId)},
                         {"computes", process.computes},
                         {"memory", process.memory},
                         {"spared", process.is_spared}});
  }
  for (const GpuFault& fault : figures.faults)
    faults.push_back({{"gpu", node[fault.gpu].address}, {"cause", fault.cause}});
  for (const Trespass& trespass : figures.trespasses) {
    trespasses.push_back(history_record(trespass));
    trespasses.back().update({{"pid", trespass.process.pid}, {"start_tick", trespass.process.start_tick}});
  }
  Json uses = Json::object();
  for (const auto& [hold, use] : figures.uses) {
    uses[hold] = {{"idle_since", use.idle_since},
                  {"idle_seconds", use.idle_seconds},
                  {"memory", use.memory},
                  {"computes", use.computes}};
  }
  return ledger.beside().write(kName, {{"taken_ms", figures.taken_ms},
                                       {"loads", loads},
                                       {"processes", processes},
                                       {"faults", faults},
                                       {"idle_since", figures.idle_since},
                                       {"uuids", figures.uuids},
                                       {"uses", uses},
                                       {"trespasses", trespasses},
                                       {"nvml_failure", figures.nvml_failure},
                                       {"why_no_guard", figures.why_no_guard}});
}

}  // namespace gpufence::monitor
