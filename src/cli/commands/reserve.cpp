#include <ctime>

#include "base/duration.h"
#include "base/json.h"
#include "base/local_time.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "fence/service_client.h"
#include "holds/calendar.h"
#include "launch/drains.h"
#include "launch/inventory.h"
#include "launch/leases/from_service.h"
#include "launch/leases/holders_text.h"
#include "node/gpu_ids.h"
#include "policy/booking.h"
#include "policy/reservations.h"

namespace gpufence::cli {
namespace {

Result<Hold> wish_of(const Arguments& arguments) {
  const std::optional<std::string> length = arguments.value("for");
  if (!length) return fail("reserve needs --for, such as --for 4h");
  const int64_t seconds = TRY(parse_duration(*length)) / 1000;
  if (seconds == 0) return fail("--for {} is less than a second", *length);
  const int64_t now = time(nullptr);
  const int64_t since = TRY(parse_local_time(arguments.value("at").value_or("now"), now));
  const std::string name = arguments.value(kName.name).value_or("");
  TRY(check_label("--name", name, kLongestName));
  return Hold{.kind = kReservation, .uid = geteuid(), .since = since, .name = name, .until = since + seconds};
}

Result<Need> need_of(const Node& node, const Arguments& arguments) {
  const std::optional<std::string> ids = arguments.value(kGpuIds.name);
  if (ids.has_value() == arguments.has("gpus"))
    return fail("reserve needs either --gpus or --gpu-ids").hint("say how many, or which");
  if (ids) {
    Grant named{.gpus = TRY(parse_gpu_ids(node, *ids))};
    if (named.gpus.empty()) return fail("--gpu-ids {} names no GPU to reserve", *ids);
    TRY(require_usable(node, named));
    TRY(leave_out_drained(node, named.gpus, std::nullopt));
    return need_for_named(node, named.gpus);
  }
  size_t count = TRY(parse_count(arguments.value("gpus").value_or("")));
  std::vector<GpuRef> usable = reachable_gpus(node);
  std::erase_if(usable, [&](const GpuRef& ref) { return !node[ref.gpu].problem.empty(); });
  TRY(leave_out_drained(node, usable, count == kAllGpus ? 1 : count));
  if (count == kAllGpus) count = std::max<size_t>(usable.size(), 1);
  if (count > usable.size())
    return fail("{} can never be had: this machine has {}", counted(count, "GPU"), usable.size());
  return need_for_any(node, usable, count);
}

Error clash(const Node& node, const Need& need, const Hold& wanted, const std::vector<Hold>& booked) {
  const std::string what =
      need.by_name ? "GPU " + describe_addresses(node, need.pools.front()) : counted(need.count, "GPU");
  Error error = fail("{} cannot be had from {} to {}", what, local_time_text(wanted.since),
                     local_time_text(wanted.until));
  for (const Hold& other : booked) {
    const auto is_wanted = [&](const std::string& gpu) { return contains(need.pools.front(), gpu); };
    if (!overlap(wanted, other) || std::none_of(other.gpus.begin(), other.gpus.end(), is_wanted)) continue;
    error.hints.push_back(text("{} has booked {} from {} to {}", user_name(other.uid),
                               describe_addresses(node, other.gpus), local_time_text(other.since),
                               local_time_text(other.until)));
  }
  return std::move(error)
      .hint(text("the next free time is: --at '{}'", local_time_text(next_free_time(need, wanted, booked))))
      .with_exit_status(kGpusAreBusy);
}

void warn_of_runs(const Node& node, const Hold& wanted, const std::vector<Hold>& runs) {
  for (const Hold& run : runs) {
    if (!is_in_the_way(run, wanted)) continue;
    report(
        fail("run {} of {} is in the way, on GPU {}", run.id, user_name(run.uid),
             describe_addresses(node, run.gpus))
            .hint(run.until == 0 ? "it has no time limit" : "it may last until " + local_time_text(run.until))
            .hint("a reservation ends no run: yours start there once it has ended"));
  }
}

Result<int> reserve(const Arguments& arguments) {
  Hold wanted = TRY(wish_of(arguments));
  const Node node = TRY(take_full_inventory(true)).node;
  const Need need = TRY(need_of(node, arguments));
  if (Result<void> greeted = greet_service(); !greeted)
    return greeted.error().code == ECONNREFUSED ? needs_service("a reservation") : greeted.take_error();
  const std::vector<Hold> runs = TRY(Ledger().list()).holds;
  // Someone else may book between the choice and the request.
  constexpr int kMostTries = 10;
  for (int attempt = 1;; ++attempt) {
    const Ledger::Listing booked = TRY(read_calendar(kReservation));
    const std::optional<Addresses> gpus = choose_for_booking(need, wanted, booked.holds, runs);
    if (!gpus) return clash(node, need, wanted, booked.holds);
    wanted.gpus = *gpus;
    Result<Json> answer = ask_service({{"ask", "reserve"},
                                       {"gpus", *gpus},
                                       {"since", wanted.since},
                                       {"until", wanted.until},
                                       {"name", wanted.name}});
    if (!answer && answer.error().code == EBUSY && attempt < kMostTries) continue;
    TRY(print(text_at(TRY(std::move(answer)), "id") + "\n"));
    for (const Error& damaged : booked.damaged)
      report(Error(damaged).hint("that reservation is not counted; tell the administrator"));
    warn_of_runs(node, wanted, runs);
    static_cast<void>(ask_service({{"ask", "look"}}));  // which puts it in force
    return 0;
  }
}

}  // namespace

const Command& reserve_command() {
  static const Command kCommand{
      "reserve",
      Purpose::manage,
      "Book GPUs, from now or from later",
      nullptr,
      {{"gpus", 'g', "N|all", "this many GPUs"},
       {"gpu-ids", 'G', "IDS", "these GPUs"},
       {"for", 0, "DURATION", "for this long (90m, 12h, 2d)"},
       {"at", 0, "TIME", "from then: '2027-03-05 09:00', '09:00' or 'fri 09:00' (default: now)"},
       kName},
      "It prints the reservation's id. While it lasts, the guard keeps everyone else from those GPUs, and\n"
      "your runs take them first. It never ends a run. A clash exits 75, and gives the next free time.\n"
      "'gpufence cancel' gives it up. It needs the service.",
      reserve,
      {{"gpufence reserve -g 2 --for 4h", "two GPUs, from now"},
       {"gpufence reserve -G 0-3 --at 'fri 09:00' --for 8h", "these four, on Friday"}}};
  return kCommand;
}

}  // namespace gpufence::cli
