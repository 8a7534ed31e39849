#include "policy/queue.h"

#include <algorithm>

namespace gpufence {
Turn next_turn(const std::vector<Queued>& queue, uid_t uid, std::optional<uid_t> last_served,
               bool any_is_free, int64_t now) {
  const auto own = std::find_if(queue.rbegin(), queue.rend(), [&](const Queued& q) { return q.uid == uid; });
  if (own != queue.rend()) return {own->turn.round + 1, true, own->turn.arrival};
  if (queue.empty()) return {0, last_served == uid, now};
  // Newcomers join the next round, or a stream of them could keep this one going for ever. They join this one
  // where a user would otherwise be served twice before them, and no GPU has been set aside for anyone yet.
  const int64_t round = queue.front().turn.round;
  const bool overtakes = !any_is_free && std::any_of(queue.begin(), queue.end(), [&](const Queued& q) {
    return q.turn.round == round && q.turn.is_repeat && q.uid == last_served;
  });
  return {round + (overtakes ? 0 : 1), last_served == uid, now};
}

}  // namespace gpufence
