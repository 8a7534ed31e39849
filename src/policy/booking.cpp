#include "policy/booking.h"

#include "base/text.h"
#include "policy/reservations.h"

namespace gpufence {

bool is_in_the_way(const Hold& run, const Hold& wanted) {
  const bool is_a_run = run.is_schedulers() || run.kind == kLease;
  return is_a_run && run.uid != wanted.uid && (run.until == 0 || run.until > wanted.since) &&
         std::find_first_of(run.gpus.begin(), run.gpus.end(), wanted.gpus.begin(), wanted.gpus.end()) !=
             run.gpus.end();
}

std::optional<Addresses> choose_for_booking(const Need& need, const Hold& wanted,
                                            const std::vector<Hold>& booked, const std::vector<Hold>& runs) {
  const auto is_booked = [&](const std::string& gpu) {
    return std::any_of(booked.begin(), booked.end(), [&](const Hold& other) {
      return overlap(wanted, other) && contains(other.gpus, gpu);
    });
  };
  const auto is_clear = [&](const std::string& gpu) {
    Hold one = wanted;
    one.gpus = {gpu};
    return std::none_of(runs.begin(), runs.end(), [&](const Hold& run) { return is_in_the_way(run, one); });
  };
  for (const Addresses& pool : need.pools) {
    Addresses best = pool;
    std::erase_if(best, is_booked);
    if (best.size() < need.count) continue;
    std::stable_partition(best.begin(), best.end(), is_clear);
    best.resize(need.count);
    Addresses in_order = pool;
    std::erase_if(in_order, [&](const std::string& gpu) { return !contains(best, gpu); });
    return in_order;
  }
  return std::nullopt;
}

int64_t next_free_time(const Need& need, Hold wanted, const std::vector<Hold>& booked) {
  const int64_t length = wanted.until - wanted.since;
  // People book by the minute.
  std::set<int64_t> starts{wanted.since};
  for (const Hold& other : booked) starts.insert(std::max(wanted.since, (other.until + 59) / 60 * 60));
  for (const int64_t start : starts) {
    wanted.since = start;
    wanted.until = start + length;
    if (choose_for_booking(need, wanted, booked, {})) break;
  }
  return wanted.since;
}

}  // namespace gpufence
