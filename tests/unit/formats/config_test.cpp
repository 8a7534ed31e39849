#include "formats/config.h"

#include <gmock/gmock.h>

#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Result<Config> config_from(const std::string& content) {
  return load_config(Tree{{"config.toml", content}}.root());
}

TEST(Config, WithNoFileTheAdaptersEnforce) {
  EXPECT_EQ(must(load_config(Tree().path("absent"))).mode, Mode::enforce);
  EXPECT_EQ(must(config_from("")).mode, Mode::enforce);
}

TEST(Config, ReadsEachKindOfValue) {
  const Config config = must(config_from(R"(mode = "off"
slurm.allocation_shell = false
[ssh]
exempt_group = "admins"
[condor]
next_wrapper = ["/opt/wrap", "a b"])"));
  EXPECT_EQ(config.mode, Mode::off);
  EXPECT_FALSE(config.switches.at("slurm.allocation_shell"));
  EXPECT_EQ(config.ssh_exempt_group, "admins");
  EXPECT_THAT(config.lists.at("condor.next_wrapper"), ElementsAre("/opt/wrap", "a b"));
  EXPECT_THAT(must(config_from("condor.next_wrapper = '/opt/a b'")).lists.at("condor.next_wrapper"),
              ElementsAre("/opt/a b"));
}

TEST(Config, AFileFromWindowsReadsLikeACleanOne) {
  EXPECT_EQ(must(config_from("\xEF\xBB\xBF\r\n# a comment\r\nMode = \"Report\"  \r\n\r\n")).mode,
            Mode::report);
}

TEST(Config, LaterFilesOverrideAndLeftoversAreIgnored) {
  const Tree tree{{"config.toml", "mode = 'off'\nssh.exempt_group = 'admins'"},
                  {"config.d/10-a.toml", "mode = 'enforce'"},
                  {"config.d/20-b.toml", "mode = 'report'"},
                  {"config.d/30-c.toml.rpmsave", "mode = 'off'"},
                  {"config.d/.#40-d.toml", "an editor's lock"}};
  const Config config = must(load_config(tree.root()));
  EXPECT_EQ(config.mode, Mode::report);
  EXPECT_EQ(config.ssh_exempt_group, "admins");
}

TEST(Config, AMistakeIsNamedWithItsFileAndLine) {
  for (const auto& [content, message] :
       {std::pair{"\nmoed = 'off'", "config.toml:2: there is no setting 'moed'"},
        {"[ssh]\nmode = 'off'", "config.toml:2: there is no setting 'ssh.mode'"},
        {"mode = 'on'", R"(config.toml:1: mode must be "off", "report" or "enforce")"},
        {"mode = off", "config.toml:1: not valid TOML"},
        {"mode = 'off'\nmode = 'report'", "config.toml:2: not valid TOML"},
        {"slurm.allocation_shell = 'no'", "must be true or false"},
        {"condor.next_wrapper = ['/opt/wrap', 3]", "must be a path"}}) {
    EXPECT_THAT(error_of(config_from(content)), HasSubstr(message));
  }
  EXPECT_THAT(error_of(load_config(Tree{{"config.toml/x", ""}}.root())),
              HasSubstr("config.toml: Is a directory"));
}

}  // namespace
}  // namespace gpufence::testing
