#include "monitor/look.h"

#include <ctime>

#include "base/json.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "holds/history.h"
#include "launch/leases/board.h"
#include "monitor/accounts.h"
#include "monitor/tally.h"
#include "monitor/unfenced.h"
#include "schedulers/jobs.h"

namespace gpufence::monitor {
namespace {

constexpr const char* kMemo = "monitor";
// An adapter waits five seconds, perhaps behind another look.
constexpr int kHandOverLimitMs = 1000, kMeasuringLimitMs = 3000;
// Each question to a sick driver may leave a process stuck in it.
constexpr int64_t kRestAfterHangMs = 30'000;
// With no CUDA process, a held GPU may be asleep. It may also be drawing, so it is still asked now and then.
constexpr int64_t kQuietIntervalMs = 60'000;
// Past this the service is down, and an adapter's look has to do the routine too.
constexpr int64_t kOverdueMs = 15'000;

class Look {
 public:
  Look(Site site, std::vector<Hold> holds, Observed observed)
      : site_(std::move(site)),
        holds_(std::move(holds)),
        observed_(std::move(observed)),
        memo_(site_.ledger.beside().read(kMemo).value_or(Json::object())) {}

  Observed take(Occasion occasion) {
    const Json memo_before = memo_;
    const bool is_overdue = !memo_.contains("routine_ms") || since("routine_ms") > kOverdueMs;
    if (occasion >= Occasion::routine || is_overdue) renew_passes();
    if (occasion < Occasion::routine) {
      const Activity activity = find_computing(node(), parts(), nvml_limit(kHandOverLimitMs));
      note_hang(activity);
      note_work(identify_all(activity));
    } else {
      const bool asks_nvml = needs_nvml(occasion);
      Figures figures = read_figures(node(), site_.ledger).value_or({});
      if (asks_nvml || !figures.processes.empty() || !has_only_nvidia())
        figures = measure(figures, asks_nvml);
      note_work(figures.processes);
      note_figures(figures);
    }
    if (memo_ != memo_before) log_failure("the monitor", site_.ledger.beside().write(kMemo, memo_, 0600));
    return observed_;
  }

 private:
  const Node& node() const { return site_.node; }
  std::vector<GpuRef> parts() const { return node().smallest_parts(node().whole_gpus()); }
  int64_t since(const char* key) const { return monotonic_ms() - number_at(memo_, key); }

  int nvml_limit(int limit_ms) const { return since("nvml_rests_until") < 0 ? 0 : limit_ms; }
  void note_hang(const Activity& activity) {
    if (activity.nvml_failure && activity.nvml_failure->code == ETIMEDOUT)
      memo_["nvml_rests_until"] = monotonic_ms() + kRestAfterHangMs;
  }

  void renew_passes() {
    const std::string why_before = std::exchange(observed_.why_no_guard, "");
    observed_.scheduler.clear();
    std::erase_if(observed_.passes, [](const Pass& pass) { return pass.kind != Pass::Kind::process; });
    for (const std::vector<Pass>& passes :
         {account_passes(site_.config.guard_exempt_users, memo_["accounts"]), seat_passes(node())})
      observed_.passes.insert(observed_.passes.end(), passes.begin(), passes.end());
    spare_unfenced_jobs(site_, holds_, memo_["schedulers"], observed_);
    if (!observed_.why_no_guard.empty() && observed_.why_no_guard != why_before)
      log_line(LOG_WARNING, "the guard closes nothing: " + observed_.why_no_guard);
    memo_["routine_ms"] = monotonic_ms();
  }

  std::vector<GpuProcess> identify_all(const Activity& activity) {
    std::vector<GpuProcess> processes;
    Json first_seen = Json::object();
    for (const GpuUser& user : activity.users) {
      GpuProcess& process = processes.emplace_back(identify(node(), user, holds_, observed_.passes));
      const std::string key =
          text("{}-{} {}", process.id.pid, process.id.start_tick, node().address_of(user.gpu));
      const int64_t seen = integer_in(member(member(memo_, "first_seen"), key)).value_or(time(nullptr));
      first_seen[key] = seen;
      process.is_spared =
          member(memo_, "first_seen").contains(key) &&
          std::any_of(holds_.begin(), holds_.end(), [&](const Hold& hold) {
            return hold.is_established() && covers(node(), hold, user.gpu) && seen <= hold.since;
          });
    }
    memo_["first_seen"] = first_seen;
    return processes;
  }

  // A program opens its GPU again whenever it needs more memory, so closing the GPU would crash it.
  void note_work(const std::vector<GpuProcess>& processes) {
    std::erase_if(observed_.passes, [](const Pass& pass) {
      return pass.kind == Pass::Kind::process &&
             !is_alive({static_cast<pid_t>(pass.first), static_cast<int64_t>(pass.last)});
    });
    observed_.in_use.clear();
    for (const GpuProcess& process : processes) {
      if (!process.uid) continue;  // it has ended
      const Pass pass{Pass::Kind::process, node().address_of(process.gpu),
                      static_cast<uint64_t>(process.id.pid), static_cast<uint64_t>(process.id.start_tick),
                      *process.uid};
      if (!contains(observed_.passes, pass)) observed_.passes.push_back(pass);
      const auto is_its_hold = [&](const Hold& hold) {
        return covers(node(), hold, process.gpu) && is_part_of(process, hold);
      };
      if (process.computes && std::none_of(holds_.begin(), holds_.end(), is_its_hold))
        observed_.in_use.push_back(pass.gpu);
    }
  }

  void note_figures(const Figures& figures) {
    observed_.stale = observed_.faulty = {};
    observed_.idle_seconds.clear();
    for (const Hold& hold : holds_) {
      if (hold.kind == kLease && is_stale(hold, figures, is_alive(hold.leader), time(nullptr)))
        observed_.stale.push_back(hold.id);
    }
    for (const auto& [hold, use] : figures.uses) observed_.idle_seconds[hold] = use.idle_seconds;
    for (const GpuLoad& load : figures.loads) {
      if (load.memory_total) observed_.memory_size[node().address_of(load.gpu)] = *load.memory_total;
    }
    for (const std::vector<GpuFault>& faults :
         {figures.faults, find_lost_gpus(node(), node().whole_gpus())}) {
      for (const GpuFault& fault : faults) {
        for (const GpuRef& ref : node().smallest_parts({{fault.gpu}}))
          observed_.faulty.push_back(node().address_of(ref));
      }
    }
  }

  bool has_only_nvidia() const {
    return std::all_of(node().gpus.begin(), node().gpus.end(),
                       [](const Gpu& gpu) { return gpu.runtime == Runtime::cuda; });
  }

  // NVML wakes every GPU. It is asked once for their sizes, and otherwise only for someone's sake.
  bool needs_nvml(Occasion occasion) const {
    if (node().gpus.empty()) return false;
    if (occasion >= Occasion::asked || may_run_cuda() || number_at(memo_, "nvml_gpus") != std::ssize(parts()))
      return true;
    return since("nvml_ms") >= kQuietIntervalMs &&
           (std::any_of(holds_.begin(), holds_.end(), is_run) || !observed_.faulty.empty());
  }

  Figures measure(const Figures& earlier, bool asks_nvml) {
    const int limit_ms = asks_nvml ? nvml_limit(kMeasuringLimitMs) : 0;
    const Activity activity = read_activity(node(), limit_ms);
    note_hang(activity);
    if (limit_ms > 0) memo_.update({{"nvml_ms", monotonic_ms()}, {"nvml_gpus", parts().size()}});
    Figures figures{.taken_ms = monotonic_ms(),
                    .loads = activity.loads,
                    .processes = identify_all(activity),
                    .faults = activity.faults,
                    .uuids = activity.uuids,
                    .nvml_failure = activity.nvml_failure.value_or(Error{}).message,
                    .why_no_guard = observed_.why_no_guard};
    if (asks_nvml && limit_ms == 0) figures.nvml_failure = "cannot ask NVML: it has just hung";
    if (!asks_nvml) keep_nvidia_figures(earlier, figures);
    use_uuids(site_.node, figures.uuids);
    const int64_t now = time(nullptr);
    tally(node(), holds_, earlier, now, figures);
    note_trespasses(earlier.trespasses, now, figures);
    log_failure("the figures", write_figures(node(), site_.ledger, figures));
    return figures;
  }

  // No CUDA process is left. Those that only draw stand until NVML is next asked, or they end.
  void keep_nvidia_figures(const Figures& earlier, Figures& figures) const {
    const auto is_nvidia = [&](const GpuRef& ref) { return node()[ref.gpu].runtime == Runtime::cuda; };
    figures.faults = earlier.faults;
    figures.uuids = earlier.uuids;
    for (const GpuLoad& load : earlier.loads) {
      if (is_nvidia(load.gpu)) figures.loads.push_back(load);
    }
    for (const GpuProcess& process : earlier.processes) {
      if (is_nvidia(process.gpu) && !process.computes && is_alive(process.id))
        figures.processes.push_back(process);
    }
  }

  // Without NVML all that is known is what a process has open, and CUDA opens every GPU. With no adapter, a
  // job's grant is not known.
  bool is_proven_trespasser(const GpuProcess& process, const Figures& figures) const {
    if (!figures.nvml_failure.empty() && node()[process.gpu.gpu].runtime == Runtime::cuda) return false;
    if (!trespasses(node(), process, holds_)) return false;
    const auto is_its = [&](const Hold& hold) { return hold.is_schedulers() && is_part_of(process, hold); };
    const std::optional<Launcher> launcher = nearest_launcher(process.id.pid);
    return !launcher || launcher->uid != 0 || std::any_of(holds_.begin(), holds_.end(), is_its);
  }

  void note_trespasses(const std::vector<Trespass>& earlier, int64_t now, Figures& figures) const {
    std::vector<GpuProcess> trespassers = figures.processes;
    std::erase_if(trespassers, [&](const GpuProcess& p) { return !is_proven_trespasser(p, figures); });
    figures.trespasses = tally_trespasses(node(), trespassers, holds_, earlier, now);
    for (const Trespass& trespass : earlier) {
      const auto is_same = [&](const Trespass& other) { return other.process == trespass.process; };
      if (std::any_of(figures.trespasses.begin(), figures.trespasses.end(), is_same)) continue;
      const bool lives = is_alive(trespass.process);
      if (lives && !figures.nvml_failure.empty()) {
        figures.trespasses.push_back(trespass);
        continue;
      }
      Json record = history_record(trespass);
      record["ended_by"] = lives ? "leaving the GPU" : "exit";
      log_failure("the history", add_to_history(site_.lasting, std::move(record)));
    }
  }

  Site site_;
  std::vector<Hold> holds_;  // the established ones, and the cooperative leases
  Observed observed_;        // starts as the last look left it
  Json memo_;
};

}  // namespace

}  // namespace gpufence::monitor

namespace gpufence {

Result<Observed> look(const Site& site, const Observed& earlier, Occasion occasion) {
  std::vector<Hold> holds = TRY(site.ledger.list()).holds;
  std::erase_if(holds, [](const Hold& hold) { return !hold.is_established(); });
  Observed observed = earlier;
  observed.leased.clear();
  // Users fill that folder, so nothing in it may cost the guard its passes.
  if (Result<BoardReader> reader = BoardReader::open("")) {
    for (const Hold& lease : reader->read_unkept_leases().value_or({}))
      observed.leased.insert(observed.leased.end(), lease.gpus.begin(), lease.gpus.end());
    const Board board = occasion >= Occasion::routine ? reader->read({}).value_or({}) : Board{};
    holds.insert(holds.end(), board.leases.begin(), board.leases.end());
  }
  return monitor::Look(site, std::move(holds), std::move(observed)).take(occasion);
}

}  // namespace gpufence
