#include <gtest/gtest.h>

#include "monitor/accounts.h"
#include "monitor/tally.h"

namespace gpufence::monitor {
namespace {

const Node kNode{.gpus = {{.address = "g0"}, {.address = "g1"}}};
const GpuRef kFirst{HostIndex{0}}, kSecond{HostIndex{1}};
const Hold kRun{
    .kind = kLease, .id = "a", .uid = 5, .gpus = {"g0", "g1"}, .said_by = SaidBy::service, .since = 1000};

Figures measured(const Figures& earlier, int64_t now, std::optional<unsigned> first,
                 std::optional<unsigned> second, std::vector<GpuProcess> processes = {}) {
  Figures figures{now * 1000, {{kFirst, {}, {}, first}, {kSecond, {}, {}, second}}, std::move(processes)};
  tally(kNode, {kRun}, earlier, now, figures);
  return figures;
}

TEST(Tally, ARunIsIdleOnlyWhileAllItsGpusAre) {
  Figures figures = measured({}, 1000, 0, 50);
  EXPECT_EQ(figures.uses["lease-a"].idle_since, 0);
  for (const int64_t now : {1010, 1020, 1030}) figures = measured(figures, now, 0, 0);
  EXPECT_EQ(figures.uses["lease-a"].idle_since, 1010);
  figures = measured(figures, 1040, 1, 0);
  EXPECT_EQ(figures.uses["lease-a"].idle_since, 0);
  EXPECT_EQ(figures.uses["lease-a"].idle_seconds, 20);
}

TEST(Tally, TimeThatNobodyMeasuredIsNotIdle) {
  Figures figures = measured(measured({}, 1000, 0, 0), 1010, 0, std::nullopt);
  EXPECT_EQ(figures.uses["lease-a"].idle_since, 0);
  figures = measured(measured({}, 1000, 0, 0), 9000, 0, 0);
  EXPECT_EQ(figures.uses["lease-a"].idle_since, 9000);
  EXPECT_EQ(figures.uses["lease-a"].idle_seconds, 0);
}

TEST(Tally, ARunsMemoryIsThatOfItsOwnProcessesOnItsFullestGpu) {
  const auto own = [](const GpuRef& gpu, uint64_t memory) {
    return GpuProcess{.gpu = gpu, .uid = 5, .part_of = {"lease-a"}, .memory = memory};
  };
  const GpuProcess neighbour{.gpu = kFirst, .uid = 5, .memory = 100};
  EXPECT_EQ(measured({}, 1000, 9, 9, {own(kFirst, 3), own(kFirst, 4), own(kSecond, 5), neighbour})
                .uses["lease-a"]
                .memory,
            7U);
}

TEST(Tally, ALeaseIsStaleWhenLongIdleOrWhenOnlyADaemonIsLeft) {
  const auto with = [](const HoldUse& use) { return Figures{.uses = {{"lease-a", use}}}; };
  EXPECT_FALSE(is_stale(kRun, with({.idle_since = 1000}), true, 1299));
  EXPECT_TRUE(is_stale(kRun, with({.idle_since = 1000}), true, 1300));
  EXPECT_TRUE(is_stale(kRun, with({}), false, 1001));
  EXPECT_FALSE(is_stale(kRun, with({.computes = true}), false, 1001));
}

TEST(Tally, AJobThatAProcessOnlyClaimsIsNotRecordedWithItsTrespass) {
  const Hold job{
      .kind = "batch", .id = "7", .uid = 5, .job = "7", .gpus = {"g0"}, .said_by = SaidBy::scheduler};
  const auto job_of = [&](uid_t uid) {
    const GpuProcess process{.gpu = kSecond, .id = {9, 9}, .uid = uid, .job = Job{"batch", "7"}};
    EXPECT_TRUE(trespasses(kNode, process, {job}));
    return tally_trespasses(kNode, {process}, {job}, {}, 1000).at(0).job;
  };
  EXPECT_EQ(job_of(5), "7");
  EXPECT_EQ(job_of(6), "");
}

TEST(Accounts, ReadsUidMinAsUseraddDoes) {
  EXPECT_EQ(system_accounts("").last, 999U);
  EXPECT_EQ(system_accounts("#UID_MIN 5\r\nSYS_UID_MIN 100\r\n  UID_MIN\t\t 500\r\n").last, 499U);
  EXPECT_EQ(system_accounts("UID_MIN \"0x800\"").last, 2047U);
  EXPECT_EQ(system_accounts("UID_MIN 0\nUID_MIN -1\nUID_MIN many").last, 999U);
}

TEST(Accounts, ABadSubordinateRangeCostsNoOther) {
  const auto look_up = [](const std::string& name) {
    return name == "ann" ? std::optional<uid_t>(5) : std::nullopt;
  };
  EXPECT_EQ(
      named_accounts({}, "ann:0:10\nann:7:0\nann:4294967290:9\nbob:50:5\nann\n\nann:100:10\r\n", look_up),
      (std::vector<Pass>{{Pass::Kind::subordinates, "", 100, 109, 5}}));
}

}  // namespace
}  // namespace gpufence::monitor
