#include "formats/last_good_config.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/files.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class LastGood : public ::testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "needs root";
  }
  LastGoodConfig load() const {
    return load_last_good_config({tree.path("etc"), tree.path("lib"), tree.path("run")});
  }
  LastGoodConfig after(const std::string& content, const std::string& name = "config.toml") const {
    tree.write("etc/" + name, content);
    return load();
  }

  Tree tree;
};

TEST_F(LastGood, AMistypedKeyOrValueLeavesTheOtherSettings) {
  const LastGoodConfig settings =
      after("slurm.allocation_shel = false\ncontainers.driver_libraries = 1\nmode = 'off'");
  EXPECT_EQ(settings.config.mode, Mode::off);
  EXPECT_EQ(settings.faults.size(), 2U);
  EXPECT_THAT(settings.unknown, ElementsAre("containers.driver_libraries", "slurm.allocation_shell"));
}

TEST_F(LastGood, ASlipKeepsWhatItHidesForAsLongAsItLasts) {
  for (const char* slip : {"mode = off", "mode = 'of'", "moed = 'off'", "[ssh]\nmode = 'off'"}) {
    after("mode = 'off'");
    EXPECT_EQ(after(slip).config.mode, Mode::off) << slip;
    EXPECT_EQ(load().config.mode, Mode::off) << slip;
    EXPECT_EQ(after("").config.mode, Mode::enforce) << slip;
    EXPECT_EQ(after(slip).config.mode, Mode::enforce) << slip;
  }
}

TEST_F(LastGood, ASettingThatWasTakenOutIsNotKeptByAnUnrelatedSlip) {
  after("mode = 'off'");
  EXPECT_EQ(after("ssh.exempt_grup = 'a'").config.mode, Mode::enforce);
}

TEST_F(LastGood, EachFileHasItsOwnLastGoodSettings) {
  after("mode = 'report'");
  after("mode = 'off'", "config.d/10.toml");
  after("[", "config.d/10.toml");
  const Config config = after("mode = 'enforce'\nssh.exempt_group = 'new'").config;
  EXPECT_EQ(config.mode, Mode::off);
  EXPECT_EQ(config.ssh_exempt_group, "new");

  std::filesystem::remove_all(tree.path("etc/config.d"));
  EXPECT_EQ(after("not a folder", "config.d").config.mode, Mode::off);
  std::filesystem::remove_all(tree.path("etc"));
  EXPECT_EQ(load().config.mode, Mode::enforce);
  EXPECT_EQ(after("[", "config.d/10.toml").config.mode, Mode::enforce);
}

TEST_F(LastGood, SaysWhichSettingsItCannotKnow) {
  EXPECT_THAT(after("[").unknown, Contains("condor.next_wrapper"));
  EXPECT_THAT(load().unknown, Contains("condor.next_wrapper"));
  EXPECT_THAT(after("condor.next_wraper = '/a'").unknown, ElementsAre("condor.next_wrapper"));
  EXPECT_THAT(after("condor.next_wrapper = '/b'", "config.d/10.toml").unknown, IsEmpty());
  EXPECT_THAT(
      after("condor.next_wrapper = ['/c', 1]", "config.d/10.toml").config.lists.at("condor.next_wrapper"),
      ElementsAre("/b"));
}

TEST_F(LastGood, WritesOnlyWhenTheSettingsChange) {
  load();
  EXPECT_FALSE(exists(tree.path("lib")));
  after("mode = 'off'");
  std::filesystem::create_hard_link(tree.path("lib/settings.json"), tree.path("first"));
  after("# the same\nmode = 'off'");
  EXPECT_TRUE(std::filesystem::equivalent(tree.path("lib/settings.json"), tree.path("first")));
}

TEST_F(LastGood, BelievesNoCopyThatIsDamagedOrThatAnotherCouldHaveWritten) {
  after("mode = 'off'");
  ASSERT_EQ(chown(tree.path("lib/settings.json").c_str(), 1, 1), 0);
  EXPECT_EQ(after("[").config.mode, Mode::enforce);
  after("mode = 'off'");
  tree.write("lib/settings.json", "{");
  EXPECT_EQ(after("[").config.mode, Mode::enforce);
  after("mode = 'off'");
  ASSERT_EQ(chmod(tree.path("lib").c_str(), 0777), 0);
  EXPECT_EQ(after("[").config.mode, Mode::enforce);
}

TEST_F(LastGood, KeepsTheCopyUntilRebootWhereItCannotLast) {
  tree.write("lib", "not a folder");
  after("mode = 'off'");
  EXPECT_EQ(after("[").config.mode, Mode::off);
  std::filesystem::remove(tree.path("lib"));
  after("mode = 'report'");
  EXPECT_FALSE(exists(tree.path("run/settings.json")));
  EXPECT_EQ(after("[").config.mode, Mode::report);
}

}  // namespace
}  // namespace gpufence::testing
