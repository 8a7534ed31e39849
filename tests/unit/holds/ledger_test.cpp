#include "holds/ledger.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/files.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Holds : public ::testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "needs root";
    must(ledger.write({.kind = "slurm", .id = "1", .uid = 61001, .gpus = {"0000:07:00.0"}}));
  }
  void plant(const std::string& content) const {
    tree.write("holds/slurm-2.json", content);
    chmod(second.c_str(), 0644);
  }
  std::vector<std::string> listed(const std::string& kind = "") const {
    std::vector<std::string> ids;
    const Ledger::Listing listing = must(ledger.list(kind));
    ids.reserve(listing.holds.size());
    for (const Hold& hold : listing.holds) ids.push_back(hold.id);
    return ids;
  }
  // The record of job 2 is refused for that reason, and costs no other record.
  void expect_refused(const std::string& reason) const {
    EXPECT_THAT(error_of(ledger.find("slurm", "2")), AllOf(HasSubstr(second), HasSubstr(reason)));
    EXPECT_THAT(listed(), ElementsAre("1"));
    EXPECT_EQ(must(ledger.list()).damaged.size(), 1U);
  }

  Tree tree;
  Ledger ledger{tree.root()};
  std::string second = ledger.path_of("slurm", "2");
  std::string sound = R"({"schema": 1, "kind": "slurm", "id": "2", "uid": 5, "gpus": ["0000:0f:00.0"]})";
};

TEST_F(Holds, ARecordReadsBackWholeAndAnyoneMayReadItWhateverTheUmask) {
  const mode_t before = umask(077);
  const Hold hold{"pbs",
                  "7[3].head",
                  4000000000,
                  "7[3]",
                  {"a", "b/1/0"},
                  SaidBy::scheduler,
                  99,
                  {"", "MIG-1"},
                  {4, 5},
                  {CgroupVersion::v1, "/a \"b\"\n"},
                  "cgroup1",
                  {CgroupVersion::v2, "/c"},
                  {7},
                  {12, 34},
                  uint64_t{1} << 61};
  must(ledger.write(hold));
  umask(before);
  EXPECT_TRUE(must(ledger.find("pbs", "7[3].head")) == hold);
  EXPECT_EQ(std::filesystem::status(ledger.path_of("pbs", "7[3].head")).permissions(),
            std::filesystem::perms{0644});
}

TEST_F(Holds, AreListedOldestFirstAndByKind) {
  must(ledger.write({.kind = "slurm", .id = "10", .since = 5}));
  must(ledger.write({.kind = "slurm", .id = "9", .since = 5}));
  must(ledger.write({.kind = "run", .id = "x", .since = 7}));
  EXPECT_THAT(listed(), ElementsAre("1", "9", "10", "x"));
  EXPECT_THAT(listed("run"), ElementsAre("x"));
}

TEST_F(Holds, NoRecordAndNoFolderAreNoError) {
  for (int twice = 0; twice < 2; ++twice) must(ledger.remove("slurm", "1"));
  EXPECT_FALSE(must(ledger.find("slurm", "1")));
  EXPECT_FALSE(must(Ledger(tree.path("absent")).find("slurm", "1")));
  EXPECT_THAT(must(Ledger(tree.path("absent")).list()).holds, IsEmpty());
}

TEST_F(Holds, ARecordIsTheUsersWordUnlessItSaysOtherwiseAndMayHaveLaterKeys) {
  plant("\xEF\xBB\xBF{\r\n\"later\": [1],\r\n" + sound.substr(1) + "\r\n");
  EXPECT_FALSE(must(ledger.find("slurm", "2")).value().is_schedulers());
}

TEST_F(Holds, ADamagedRecordIsNamed) {
  const auto with = [&](const std::string& old, const char* replacement) {
    return std::string(sound).replace(sound.find(old), old.size(), replacement);
  };
  for (const std::string& content :
       {std::string(), sound.substr(0, 40), std::string(64, '\0'), std::string(100000, '['),
        sound + std::string(2 << 20, ' '), with("1,", "2,"), with("5,", "-1,"), with("5,", "4294967295,"),
        with("\"gpus\"", "\"gpu\""), with("[", "[3, ")}) {
    SCOPED_TRACE(content.substr(0, 100));
    plant(content);
    expect_refused("is damaged");
  }
}

TEST_F(Holds, ARecordUnderAnotherHoldersNameIsRefused) {
  plant(must(read_file(ledger.path_of("slurm", "1"))));
  expect_refused("names another holder");
}

TEST_F(Holds, ARecordThatAUserCouldHaveWrittenIsRefused) {
  plant(sound);
  ASSERT_TRUE(must(ledger.find("slurm", "2")));
  ASSERT_EQ(chmod(second.c_str(), 0664), 0);
  expect_refused("not trusted");
  plant(sound);
  ASSERT_EQ(chown(second.c_str(), 61001, 61001), 0);
  expect_refused("not trusted");
}

TEST_F(Holds, ALinkIsNeitherReadNorWrittenThroughAndAFifoHangsNobody) {
  tree.write("target", sound);
  tree.link("holds/slurm-2.json", "../target");
  expect_refused("symbolic link");
  must(ledger.write({.kind = "slurm", .id = "2"}));
  EXPECT_EQ(must(read_file(tree.path("target"))), sound);
  must(ledger.remove("slurm", "2"));
  ASSERT_EQ(mkfifo(second.c_str(), 0644), 0);
  expect_refused("is damaged");
}

TEST_F(Holds, AFolderThatOthersCanWriteOrThatIsALinkIsRefused) {
  tree.link("other/holds", "../holds");
  EXPECT_FALSE(Ledger(tree.path("other")).list());
  ASSERT_EQ(chmod(tree.path("holds").c_str(), 01777), 0);
  EXPECT_THAT(error_of(ledger.find("slurm", "1")), HasSubstr("not trusted"));
  EXPECT_THAT(error_of(ledger.list()), HasSubstr("not trusted"));
  EXPECT_THAT(error_of(ledger.write({.kind = "slurm", .id = "2"})), HasSubstr("not trusted"));
}

TEST_F(Holds, AnIdCannotLeaveTheFolder) {
  for (const char* id : {"", "../1", "1\n", "a b"}) {
    EXPECT_THAT(error_of(ledger.find("slurm", id)), HasSubstr("is not a job id"));
    EXPECT_THAT(error_of(ledger.write({.kind = "slurm", .id = id})), HasSubstr("is not a job id"));
    EXPECT_THAT(error_of(ledger.remove("slurm", id)), HasSubstr("is not a job id"));
  }
}

}  // namespace
}  // namespace gpufence::testing
