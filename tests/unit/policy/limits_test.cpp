#include "policy/limits.h"

#include <gmock/gmock.h>

#include "policy/booking.h"
#include "support/random_nodes.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;

constexpr int64_t kStart = 1'000'020;

TEST(Limits, EndNoRunThatHasNoneNorOneWhoseUtilisationIsUnknown) {
  Warnings given;
  EXPECT_EQ(judge_run({.since = kStart}, {kStart, 1 << 30}, {}, 2 * kStart, given).next_due, INT64_MAX);
  EXPECT_EQ(judge_run({.since = kStart}, {}, {.idle_s = 1}, 2 * kStart, given).next_due, INT64_MAX);
}

TEST(Limits, ForgetAWarningOnceTheRunIsBusyOrWithinItsShareAgain) {
  const Hold run{.since = kStart, .memory = 100};
  Warnings given;
  EXPECT_EQ(judge_run(run, {kStart, 101}, {.idle_s = 100}, kStart + 95, given).warnings.size(), 2U);
  EXPECT_EQ(judge_run(run, {0, 100}, {.idle_s = 100}, kStart + 99, given).ended_by, "");
  EXPECT_EQ(judge_run(run, {kStart + 100, 101}, {.idle_s = 100}, kStart + 110, given).ended_by, "");
}

// However late and seldom the monitor looks.
TEST(Limits, EndARunOnlyPastALimitAndAfterAWarning) {
  check_property([] {
    const int64_t length = 1 + below(10'000);
    const size_t which = below(3);
    const Hold run{
        .since = kStart, .until = which == 0 ? kStart + length : 0, .memory = which == 1 ? 100U : 0U};
    const Limits limits{.idle_s = which == 2 ? std::optional(length) : std::nullopt};
    Warnings given;
    std::vector<int64_t> warned;
    for (int64_t now = kStart, looks = 0;; ++looks) {
      RC_ASSERT(looks < 4);
      const LimitVerdict verdict = judge_run(run, {kStart, 101}, limits, now, given);
      if (!verdict.warnings.empty()) warned.push_back(now);
      if (!verdict.ended_by.empty()) {
        RC_ASSERT(warned.size() == 1U && warned[0] < now &&
                  now >= kStart + (which == 1 ? kMemoryGraceS : length));
        return;
      }
      now = verdict.next_due + int64_t{below(2)} * below(20'000);
    }
  });
}

TEST(Booking, PrefersGpusWithNoRunInTheWayAndFindsTheNextFreeTime) {
  const Need two{2, {{"0", "1", "2", "3"}}};
  const Hold wanted{.uid = 1, .since = kStart, .until = kStart + 600};
  const std::vector<Hold> runs{{.kind = kLease, .uid = 2, .gpus = {"0"}},
                               {.kind = kLease, .uid = 2, .gpus = {"2"}, .until = kStart}};
  std::vector<Hold> booked{{.gpus = {"1"}, .since = kStart + 599, .until = kStart + 1200}};
  EXPECT_THAT(choose_for_booking(two, wanted, booked, runs).value(), ElementsAre("2", "3"));

  booked.push_back({.gpus = {"2", "3"}, .since = kStart, .until = kStart + 3000});
  booked.push_back({.gpus = {"0"}, .since = kStart + 1500, .until = kStart + 1790});
  EXPECT_FALSE(choose_for_booking(two, wanted, booked, runs));
  EXPECT_EQ(next_free_time(two, wanted, booked), kStart + 1800);
}

}  // namespace
}  // namespace gpufence::testing
