#include <gmock/gmock.h>

#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "status/survey.h"
#include "status/views.h"
#include "support/tree.h"

namespace gpufence::status {
namespace {

using gpufence::testing::must;
using gpufence::testing::Tree;
using ::testing::HasSubstr;

constexpr int64_t kNow = 1'800'000'000;

Node node_of(size_t count, bool reachable = true) {
  Node node;
  for (size_t i = 0; i < count; ++i)
    node.gpus.push_back({.address = text("test{}", i), .reachable = reachable});
  return node;
}

Hold lease(uid_t uid, const std::string& gpu) {
  return {.kind = kLease,
          .id = "a" + gpu,
          .uid = uid,
          .gpus = {gpu},
          .said_by = SaidBy::service,
          .since = kNow - 7200};
}

Status status_of(size_t gpus, const std::vector<ShownHold>& holds, const monitor::Figures& figures = {}) {
  Status status{node_of(gpus), kNow};
  status.rows = judge(status.node, holds, figures, {});
  return status;
}

TEST(Status, ShowsHowLongAGpuHasBeenIdleButNotFromBeforeItsHold) {
  const GpuRef first{HostIndex{0}}, second{HostIndex{1}};
  const Status status = status_of(2, {{lease(1, "test0"), "ann"}, {lease(1, "test1"), "ann"}},
                                  {.loads = {{first, {}, {}, 0}, {second, {}, {}, 0}},
                                   .idle_since = {{"test0", kNow - 600}, {"test1", kNow - 90'000}}});
  const std::string table = as_table(status, {});
  EXPECT_THAT(table, HasSubstr("idle 10m"));
  EXPECT_THAT(table, HasSubstr("idle 2h"));
}

TEST(Status, ALongCommandKeepsItsProgramAndItsEnd) {
  EXPECT_EQ(with_its_end("python train.py --data /a/long/path --seed 17", 24), "python ...path --seed 17");
  EXPECT_EQ(with_its_end("python train.py", 24), "python train.py");
  for (size_t width = 0; width < 40; ++width)
    EXPECT_LE(columns_of(with_its_end("漢字漢字 \x1b[2J 漢字漢字漢字漢字漢字漢字漢字é", width)), width);
}

TEST(Status, TheFullScreenFitsAnyTerminal) {
  Status status = status_of(8, {{lease(1, "test0"), "ann", 1, std::string(300, 'x')}});
  status.queue.resize(40, {{lease(2, "test1"), {1}}, "bob", "python train.py"});
  status.reservations.resize(9, {lease(3, "test2"), "cy"});
  status.notes = {std::string(200, 'n')};
  for (size_t rows = 1; rows < 70; ++rows) {
    for (const size_t columns : {1, 20, 60, 80, 100, 250}) {
      const std::string frame = as_full_screen(status, "node", {columns, rows});
      ASSERT_LE(static_cast<size_t>(std::count(frame.begin(), frame.end(), '\n')), rows) << frame;
      for (const std::string_view line : lines(frame)) ASSERT_LE(columns_of(line), columns) << frame;
      ASSERT_TRUE(rows < 24 || columns < 80 || (has_text(frame, "QUEUE") && has_text(frame, "RESERVED")))
          << frame;
    }
  }
}

TEST(Status, ReadsTheLedgerTheQueueAndTheFiguresThatItIsGiven) {
  if (geteuid() != 0) GTEST_SKIP() << "only root's records are believed";
  const Tree tree;
  const Site site{node_of(3, false), {}, Ledger(tree.path("run")), tree.path("lasting")};
  Hold held = lease(0, "test0");
  held.leader = identify_process(getpid());
  must(site.ledger.write(held));
  must(site.ledger.write({.kind = "claimed", .id = "7", .job = "7", .gpus = {"test2"}}));
  tree.write("run/holds/lease-torn.json", "{");
  Hold wanted = lease(0, "big");
  wanted.leader = held.leader;
  must(write_ticket(site.ledger, {wanted, {2, {{"test0", "test1"}}, true}}));
  must(monitor::write_figures(site.node, site.ledger, {.loads = {{{HostIndex{2}}, 1, 2, 55}}}));

  Survey survey{.await_monitor = [] { return true; }};
  const Json json = as_json(must(take_survey(site, survey)));
  EXPECT_EQ(json["gpus"][0]["holders"][0]["id"], "atest0");
  EXPECT_EQ(json["gpus"][0]["holders"][0]["pid"], getpid());
  EXPECT_EQ(json["gpus"][1]["set_aside_for"], "abig");
  EXPECT_EQ(json["gpus"][2]["index"], 2);
  EXPECT_EQ(json["gpus"][2]["holders"], Json::array());
  EXPECT_EQ(json["gpus"][2]["utilisation_percent"], 55);
  EXPECT_THAT(one_line(json["notes"]), HasSubstr("lease-torn.json is damaged"));
}

}  // namespace
}  // namespace gpufence::status
