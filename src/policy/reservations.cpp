#include "policy/reservations.h"

#include "base/text.h"

namespace gpufence {

Result<void> check_booking(const Hold& wanted, const std::vector<Hold>& booked, int64_t now,
                           std::optional<size_t> gpus_per_user) {
  constexpr size_t kMostPerUser = 100;
  for (const std::string& address : wanted.gpus) {
    int64_t total = wanted.until - wanted.since;
    for (const Hold& other : booked) {
      if (!contains(other.gpus, address)) continue;
      if (overlap(wanted, other)) return fail("the GPU at {} is booked then", address).with_code(EBUSY);
      if (other.uid == wanted.uid) total += std::max<int64_t>(other.until - std::max(other.since, now), 0);
    }
    if (wanted.uid != 0 && total > kMostBookedS)
      return fail("booking more than seven days of a GPU needs root").with_code(EPERM);
  }
  std::vector<Hold> own = booked;
  std::erase_if(own, [&](const Hold& other) { return other.uid != wanted.uid; });
  own.push_back(wanted);
  if (wanted.uid != 0 && own.size() > kMostPerUser)
    return fail("you have {} reservations already", kMostPerUser).with_code(EPERM);
  // The most that a user has at once, they have when one of their reservations begins.
  for (const Hold& one : own) {
    size_t at_once = 0;
    for (const Hold& other : own)
      at_once += other.since <= one.since && one.since < other.until ? other.gpus.size() : 0;
    if (wanted.uid != 0 && overlap(one, wanted) && at_once > gpus_per_user.value_or(SIZE_MAX))
      return fail("booking more than {} at once needs root", counted(*gpus_per_user, "GPU")).with_code(EPERM);
  }
  return {};
}

}  // namespace gpufence
