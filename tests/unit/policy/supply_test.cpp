#include "policy/supply.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "policy/reservations.h"
#include "support/random_nodes.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t kHour = 3600, kNoon = 1000 * kHour;
constexpr uint64_t kSize = 80;

// GPUs "0" to "7", four on each NUMA node.
Addresses eight() {
  return {"0", "1", "2", "3", "4", "5", "6", "7"};
}

Supply idle_machine(int64_t now = kNoon) {
  Supply supply{.now = now};
  for (const std::string& gpu : eight()) supply.parts[gpu] = {.room = kSize, .numa_node = gpu < "4" ? 0 : 1};
  return supply;
}

Supply with_free(const Addresses& free, int64_t others_until = 0) {
  Supply supply = idle_machine();
  for (const std::string& gpu : eight()) {
    if (!contains(free, gpu)) supply.add({.kind = kLease, .uid = 9, .gpus = {gpu}, .until = others_until});
  }
  return supply;
}

Need any(size_t count, int64_t seconds = 0, uint64_t memory = 0) {
  return {count, {eight()}, false, seconds, memory};
}

// The GPUs that it gets now.
Addresses serve(const Need& need, Supply& supply, uid_t uid = 1) {
  const Share share = share_of(need, uid, supply);
  take(share, need, uid, supply);
  return share.is_enough ? share.gpus : Addresses();
}

Hold booking(uid_t uid, Addresses gpus, int64_t from_hour, int64_t to_hour) {
  return {.kind = kReservation,
          .uid = uid,
          .gpus = std::move(gpus),
          .since = kNoon + from_hour * kHour,
          .until = kNoon + to_hour * kHour};
}

TEST(Supply, GivesTheNumaNodeThatFitsMostTightly) {
  EXPECT_THAT(share_of(any(2), 1, with_free({"0", "1", "2", "5", "7"})).gpus, ElementsAre("5", "7"));
  EXPECT_THAT(share_of(any(3), 1, with_free({"0", "1", "2", "5", "7"})).gpus, ElementsAre("0", "1", "2"));
  EXPECT_THAT(share_of(any(4), 1, with_free({"0", "1", "4", "5", "7"})).gpus,
              ElementsAre("0", "4", "5", "7"));
}

TEST(Supply, SetsGpusAsideOnlyForARequestThatLeasesEndingCouldMeet) {
  Supply supply = with_free({"0", "1"});
  EXPECT_THAT(serve(any(8), supply), IsEmpty());
  EXPECT_THAT(serve(any(1), supply), IsEmpty());

  supply = with_free({"0", "1"});
  supply.parts["0"].is_in_use = true;
  EXPECT_THAT(serve(any(8), supply), IsEmpty());
  EXPECT_THAT(serve(any(1), supply), ElementsAre("1"));
  EXPECT_THAT(serve({1, {{"0"}}, true}, supply), ElementsAre("0"));
}

TEST(Supply, KeepsNoGpuIdleForARequestThatWaitsOnAStaleHolder) {
  Supply supply = idle_machine();
  supply.add({.kind = kLease, .gpus = {"3"}}, true);
  EXPECT_THAT(serve(any(8), supply), IsEmpty());
  EXPECT_EQ(serve(any(7), supply).size(), 7U);
}

TEST(Supply, FillsAGapOnlyWithARunThatFitsIt) {
  Supply supply = with_free({"0", "1"}, kNoon + 2 * kHour);
  EXPECT_THAT(serve(any(8), supply), IsEmpty());
  EXPECT_THAT(serve(any(1), supply), IsEmpty());
  EXPECT_THAT(serve(any(1, 2 * kHour + 1), supply), IsEmpty());
  EXPECT_THAT(serve(any(1, 2 * kHour), supply), ElementsAre("0"));

  supply = with_free({"0", "1"});
  EXPECT_THAT(serve(any(8), supply), IsEmpty());
  EXPECT_THAT(serve(any(1, 1), supply), IsEmpty()) << "the gap's length is unknown";
}

TEST(Supply, PacksSharesOntoOneGpuUpToItsSize) {
  Supply supply = idle_machine();
  EXPECT_THAT(serve(any(1, 0, 50), supply, 1), ElementsAre("0"));
  EXPECT_THAT(serve(any(1, 0, 40), supply, 2), ElementsAre("1"));
  EXPECT_THAT(serve(any(1, 0, 30), supply, 3), ElementsAre("0"));
  EXPECT_THAT(serve(any(1, 0, 1), supply, 3), ElementsAre("1"));
  EXPECT_THAT(serve(any(1), supply), ElementsAre("2"));
}

TEST(Supply, GivesAnOwnerTheirReservationFirstAndOthersOnlyWhatFitsBeforeIt) {
  Supply supply = idle_machine();
  supply.reservations = {booking(1, {"6"}, 0, 5), booking(1, {"0", "1", "2", "3", "4"}, 3, 5),
                         booking(1, {"5"}, 30, 31)};
  EXPECT_THAT(share_of(any(1), 1, supply).gpus, ElementsAre("6"));
  EXPECT_THAT(share_of(any(1), 2, supply).gpus, ElementsAre("7"));
  EXPECT_THAT(share_of(any(2), 2, supply).gpus, ElementsAre("5", "7"));
  EXPECT_FALSE(share_of(any(3, 3 * kHour + 1), 2, supply).is_enough);
  EXPECT_TRUE(share_of(any(7, 3 * kHour), 2, supply).is_enough);
}

TEST(Supply, LetsOthersPassAUserWhoIsAtTheLimit) {
  Supply supply = idle_machine();
  supply.gpus_per_user = 3;
  EXPECT_EQ(serve(any(2), supply, 1).size(), 2U);
  EXPECT_THAT(serve(any(2), supply, 1), IsEmpty());
  EXPECT_THAT(serve(any(1), supply, 1), IsEmpty()) << "or the user's small runs would starve their large one";
  EXPECT_EQ(serve(any(2), supply, 2).size(), 2U);
  EXPECT_EQ(serve(any(4), supply, 0).size(), 4U);
}

TEST(Reservations, RefuseAClashAndWhatOnlyRootMayBook) {
  const std::vector<Hold> booked{booking(1, {"0", "1"}, 0, 100)};
  const auto verdict = [&](const Hold& wanted) { return error_of(check_booking(wanted, booked, kNoon, 3)); };
  EXPECT_THAT(verdict(booking(0, {"1"}, 99, 101)), HasSubstr("is booked then"));
  EXPECT_EQ(verdict(booking(2, {"1"}, 100, 268)), "(no error)");
  EXPECT_THAT(verdict(booking(2, {"1"}, 100, 269)), HasSubstr("seven days"));
  EXPECT_THAT(verdict(booking(1, {"1"}, 100, 169)), HasSubstr("seven days"));
  EXPECT_THAT(verdict(booking(1, {"2", "3"}, 50, 150)), HasSubstr("more than 3 GPUs at once"));
  EXPECT_EQ(verdict(booking(1, {"2", "3"}, 100, 150)), "(no error)");
  EXPECT_EQ(verdict(booking(0, eight(), 100, 1000)), "(no error)");
}

// A machine under a stream of random requests and bookings. A step is an hour.
class Lab {
 public:
  struct Request {
    uid_t uid;
    Need need;
    Turn turn;
    int64_t hours;  // that it will really run
    int64_t asked;
  };
  struct Run {
    Hold lease;
    int64_t ends;
  };

  void ask(uid_t uid, Need need) {
    std::vector<Queued> turns;
    turns.reserve(queue.size());
    for (const Request& request : queue) turns.push_back({request.uid, request.turn});
    const int64_t hours = 1 + below(need.seconds != 0 ? need.seconds / kHour : 4);
    queue.push_back(
        {uid, std::move(need), next_turn(turns, uid, last_served_, supply().has_free(), now), hours, now});
    std::stable_sort(queue.begin(), queue.end(),
                     [](const auto& a, const auto& b) { return a.turn < b.turn; });
  }

  // The leases that begin.
  std::vector<Hold> step() {
    now += kHour;
    std::erase_if(runs, [&](const Run& run) { return run.ends <= now; });
    Supply left = supply();
    std::vector<Hold> begun;
    std::erase_if(queue, [&](const Request& request) {
      const Addresses gpus = serve(request.need, left, request.uid);
      if (gpus.empty()) return false;
      RC_ASSERT(gpus.size() == request.need.count);
      const int64_t until = request.need.seconds != 0 ? now + request.need.seconds : 0;
      begun.push_back(
          {.kind = kLease, .uid = request.uid, .gpus = gpus, .until = until, .memory = request.need.memory});
      runs.push_back({begun.back(), now + request.hours * kHour});
      last_served_ = request.uid;
      return true;
    });
    return begun;
  }

  int64_t now = kNoon;
  std::vector<Request> queue;
  std::vector<Run> runs;
  std::vector<Hold> booked;
  std::optional<size_t> limit;

 private:
  Supply supply() const {
    Supply supply = idle_machine(now);
    supply.reservations = booked;
    supply.gpus_per_user = limit;
    for (const Run& run : runs) supply.add(run.lease);
    return supply;
  }

  std::optional<uid_t> last_served_;
};

Need random_need(size_t most) {
  Need need = any(1 + below(below(3) == 0 ? most : 1), int64_t{below(2)} * (1 + below(4)) * kHour,
                  below(3) == 0 ? 10 + below(kSize - 9) : 0);
  if (below(5) > 0) return need;
  need.pools = {{eight()[below(8)]}};
  need.count = 1;
  need.by_name = true;
  return need;
}

TEST(Supply, NeverGivesAGpuTwiceNorBreaksALimitOrAReservation) {
  check_property([] {
    Lab lab;
    lab.limit = 2 + below(7);
    for (int hour = 0; hour < 40; ++hour) {
      for (size_t more = below(3); more > 0; --more) lab.ask(1 + below(4), random_need(*lab.limit));
      const int64_t from = hour + below(40);
      const Hold wish = booking(1 + below(4), {eight()[below(8)]}, from, from + 1 + below(6));
      if (below(4) == 0 && check_booking(wish, lab.booked, lab.now, lab.limit)) lab.booked.push_back(wish);

      for (const Hold& lease : lab.step()) {
        for (const Hold& booked : lab.booked) {
          const bool matters = booked.uid != lease.uid && contains(lease.gpus, booked.gpus[0]) &&
                               booked.until > lab.now && booked.since < lab.now + 24 * kHour;
          RC_ASSERT(!matters || (lease.until != 0 && lease.until <= booked.since));
        }
      }
      std::map<std::string, uint64_t> promised;
      std::map<uid_t, std::set<std::string>> had;
      for (const auto& [lease, ends] : lab.runs) {
        for (const std::string& gpu : lease.gpus) {
          RC_ASSERT((promised[gpu] += lease.memory != 0 ? lease.memory : kSize) <= kSize);
          had[lease.uid].insert(gpu);
        }
        RC_ASSERT(had[lease.uid].size() <= *lab.limit);
      }
    }
  });
}

// Three users always have small runs waiting, of four hours at most. Each has at most two turns before the
// fourth's.
TEST(Supply, StarvesNobody) {
  check_property([] {
    Lab lab;
    if (below(2) == 0) lab.limit = 4 + below(5);
    const auto waits = [&](uid_t uid) {
      return std::count_if(lab.queue.begin(), lab.queue.end(),
                           [&](const Lab::Request& r) { return r.uid == uid; });
    };
    for (int hour = 0; hour < 70; ++hour) {
      for (uid_t uid = 1; uid <= 3; ++uid) {
        while (waits(uid) < 2) lab.ask(uid, random_need(2));
      }
      if (waits(4) == 0) lab.ask(4, any(lab.limit.value_or(8)));
      lab.step();
      for (const Lab::Request& request : lab.queue)
        RC_ASSERT(request.uid != 4U || lab.now - request.asked <= 4 * kHour * (1 + 2 * 3));
    }
  });
}

}  // namespace
}  // namespace gpufence::testing
