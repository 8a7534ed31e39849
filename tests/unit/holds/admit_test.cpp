#include "holds/admit.h"

#include <gmock/gmock.h>

#include "support/site.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Admit : public OnSite {
 protected:
  const Hold job{"batch", "7", 61001, "7", {"gpu1"}, SaidBy::scheduler};
  // No fence can be set here, since the process is in no cgroup.
  const Admission task{"task", job, {{HostIndex{1}}}, Placement{}};
};

TEST_F(Admit, RecordsAHoldOnceAndReleaseAddsItToTheHistory) {
  must(admit(site, {.hold = job}));
  Hold stored = must(site.ledger.find("batch", "7")).value();
  stored.since = 5;
  must(site.ledger.write(stored));
  must(admit(site, {.hold = job}));
  EXPECT_THAT(held(), ElementsAre("batch-7"));

  for (int twice = 0; twice < 2; ++twice) must(release(site, "batch", "7", "exit"));
  EXPECT_THAT(held(), IsEmpty());
  ASSERT_EQ(history().size(), 1U);
  const Json record = history()[0];
  EXPECT_EQ(std::tuple(text_at(record, "id"), number_at(record, "uid"), number_at(record, "start"),
                       text_at(record, "ended_by")),
            std::tuple("7", 61001, 5, "exit"));
  EXPECT_THAT(list_at(record, "gpus"), ElementsAre("GPU-1"));
}

TEST_F(Admit, GivesNoGpuWithoutAHold) {
  EXPECT_THAT(error_of(admit(site, {.subject = "task", .gpus = task.gpus})), HasSubstr("without a hold"));
}

TEST_F(Admit, LeavesNoHoldWhereTheFenceFails) {
  EXPECT_THAT(error_of(admit(site, task)), HasSubstr("no cgroup fence can be set"));
  EXPECT_THAT(held(), IsEmpty());
}

TEST_F(Admit, DoesNothingWhenOffAndOnlyRecordsWhenReporting) {
  site.config.mode = Mode::off;
  EXPECT_FALSE(must(admit(site, task)).fenced);
  EXPECT_THAT(held(), IsEmpty());

  site.config.mode = Mode::report;
  Admission reported = task;
  reported.placement->existing = Cgroup{CgroupVersion::v2, "/no/such"};
  EXPECT_FALSE(must(admit(site, reported)).fenced);
  EXPECT_THAT(held(), ElementsAre("batch-7"));
}

TEST_F(Admit, EnforcesAUsersOwnCommandInEveryMode) {
  site.config.mode = Mode::off;
  Admission command = task;
  command.is_command = true;
  EXPECT_THAT(error_of(admit(site, command)), HasSubstr("no cgroup fence can be set"));
}

TEST_F(Admit, DoesNotBringBackAHoldThatHasJustEnded) {
  must(admit(site, {.hold = job}));
  const Hold read = must(site.ledger.find("batch", "7")).value();
  must(release(site, "batch", "7", "exit"));
  EXPECT_EQ(admit(site, {.hold = read}).error().code, ESRCH);
  EXPECT_THAT(held(), IsEmpty());
}

TEST_F(Admit, KeepsAUsersMereClaimOutOfTheHistory) {
  Hold claim = job;
  claim.said_by = SaidBy::user;
  must(admit(site, {.hold = claim}));
  must(release(site, "batch", "7", "exit"));
  EXPECT_THAT(history(), IsEmpty());
}

TEST_F(Admit, ReleasesWhereTheHistoryCannotBeWrittenAndAddsToOneThatWasCutShort) {
  tree.write("lasting", "in the way");
  must(admit(site, {.hold = job}));
  must(release(site, "batch", "7", "exit"));
  EXPECT_THAT(held(), IsEmpty());

  std::filesystem::remove(tree.path("lasting"));
  tree.write(history_file("lasting", time(nullptr)), R"({"kind":"ba)");
  must(admit(site, {.hold = job}));
  must(release(site, "batch", "7", "exit"));
  ASSERT_EQ(history().size(), 2U);
  EXPECT_EQ(text_at(history()[1], "id"), "7");
}

}  // namespace
}  // namespace gpufence::testing
