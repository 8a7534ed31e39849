// The readers for HTCondor, PBS, PAM, Apptainer, TOML and plugstack.conf.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/text.h"
#include "formats/apptainer.h"
#include "formats/pam.h"
#include "formats/toml.h"
#include "schedulers/htcondor/config_files.h"
#include "schedulers/pbs/hook_config.h"
#include "schedulers/slurm/plugstack.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string shown(const std::optional<Fault>& fault) {
  return fault ? text("{}: {}", fault->place.line, fault->message) : "no fault";
}

TEST(Sources, RefusesWhatIsNoConfigurationFileWithoutReadingIt) {
  const Tree tree{{"huge", ""}, {"old", "# c\rA=1\r"}, {"wide", std::string("\xff\xfe#\0", 4)}};
  std::filesystem::resize_file(tree.path("huge"), uint64_t{1} << 36);
  ASSERT_EQ(mkfifo(tree.path("fifo").c_str(), 0600), 0);
  const auto fault_of = [&](const std::string& name) {
    return shown(Sources().read(tree.path(name), {}, [](std::string_view) { return std::nullopt; }));
  };
  EXPECT_THAT(fault_of("huge"), HasSubstr("too large: the limit is 64 MiB"));
  EXPECT_THAT(fault_of("fifo"), HasSubstr("not a regular file"));
  EXPECT_THAT(fault_of("old"), HasSubstr("carriage return alone"));
  EXPECT_THAT(fault_of("wide"), HasSubstr("not UTF-8 text"));
}

TEST(Sources, LooksForAnAbsolutePathInTheCopyAndNeverInEtc) {
  const Tree tree{{"a.conf", ""}, {"d/a.conf", ""}};
  const Sources sources(tree.root());
  EXPECT_EQ(sources.locate("/etc/x/d/a.conf", tree.root()), tree.path("d/a.conf"));
  EXPECT_EQ(sources.locate("/etc/x/a.conf", tree.root()), tree.path("a.conf"));
  EXPECT_EQ(sources.locate("/etc/passwd", tree.root()), tree.path("passwd"));
  EXPECT_EQ(Sources().locate("/etc/passwd", tree.root()), "/etc/passwd");
}

// What the starter sees as X, with "?" after an uncertain value; or the fault.
std::string condor_x(const Tree& tree) {
  Sources sources(tree.root());
  const CondorConfig config = read_condor_config({tree.path("condor_config")}, sources);
  if (config.fault) return shown(config.fault);
  const CondorValue value = config.settings.get("X", "STARTER").value_or(CondorValue{"unset"});
  return value.content + (value.certain ? "" : "?") + (sources.gaps().empty() ? "" : " with gaps");
}

std::string condor_x(const std::string& content) {
  return condor_x(Tree{{"condor_config", content}});
}

TEST(Condor, ExpandsLateExceptForAValuesOwnName) {
  EXPECT_EQ(condor_x("x = a\nX = $(X) $(b) $(NONE)$(NONE:c)\nB = 1\nB = $($(N))\nN = M\nM = 2"), "a 2 c");
  EXPECT_EQ(condor_x("starter.X = $(X)-own\nX = plain\nSTARTD.X = other"), "-own");
  EXPECT_EQ(condor_x("X = a\nX += b"), "a b");
  EXPECT_EQ(condor_x("X = $(LIBEXEC)/w $ENV(A)"), "$(LIBEXEC)/w $ENV(A)?");
}

TEST(Condor, JoinsLinesAndKeepsAHashThatStartsNoLine) {
  EXPECT_EQ(condor_x("# c \\\r\n[part]\r\nX = a \\\r\n # b\r\n  c # d\r\n"), "a c # d");
  EXPECT_EQ(condor_x("X = 1\nT @=end\n X = 2\n if\n@end\n"), "1");
}

TEST(Condor, FollowsConditionsAndAdmitsThoseItCannotDecide) {
  EXPECT_EQ(condor_x("A = 1\nif defined B\nX = b\nelif ! defined A\nX = n\nelse\nX = e\nendif"), "e");
  EXPECT_EQ(condor_x("if version >= 9.0\nif $(IsWindows)\nX = w\nelse\nX = l\nendif\nelse\nX = old\nendif"),
            "l");
  EXPECT_EQ(condor_x("A = v\nif defined $(A)\nX = a\nendif\nif defined $(B)\nX = b\nendif"), "a");
  EXPECT_EQ(condor_x("if $(DETECTED_CPUS) > 8\nX = big\nendif"), "big?");
}

TEST(Condor, ReadsTheLocalFolderInOrderAndThenTheLocalFile) {
  const Tree tree{
      {"condor_config", "LOCAL_CONFIG_FILE = $(ETC)/local\nLOCAL_CONFIG_DIR = /etc/condor/config.d/\nX = 0"},
      {"config.d/20", "X = $(X) 20\ninclude : ../more\ninclude ifexist : none"},
      {"config.d/10", "X = $(X) 10"},
      {"config.d/30.rpmsave", "X = old"},
      {"more", "X = $(X) more"},
      {"local", "X = $(X) local"}};
  EXPECT_EQ(condor_x(tree), "0 10 20 more local");
}

TEST(Condor, NeverRunsACommand) {
  const Tree tree{{"cache", "X = cached"}};
  const std::string command = "/bin/touch " + tree.path("ran");
  tree.write("condor_config",
             text("include command : {0}\ninclude : {0} |\ninclude command into cache : {0}\n"
                  "LOCAL_CONFIG_FILE = {0} |",
                  command));
  EXPECT_EQ(condor_x(tree), "cached with gaps");
  EXPECT_FALSE(std::filesystem::exists(tree.path("ran")));
}

TEST(Condor, NamesWhatItsDaemonsWouldRefuse) {
  EXPECT_EQ(condor_x("X = 1\nstray words"), "2: 'stray words' is not NAME = value");
  EXPECT_EQ(condor_x("if true\nX = 1"), "2: an if has no endif");
  EXPECT_EQ(condor_x("else"), "1: else has no if");
  EXPECT_EQ(condor_x("X @=e\n1"), "1: the value never ends with '@e'");
  EXPECT_THAT(condor_x("X\u00a0= 1"), HasSubstr("no-break space"));
  EXPECT_THAT(condor_x("include : condor_config"), StartsWith("1: include loop"));
}

TEST(Condor, SurvivesValuesThatGrowWithoutEnd) {
  EXPECT_EQ(condor_x("X = $(Y)$(Y)\nY = $(X)$(X)"), "?");
  std::string doubling = "X = a\n";
  for (int i = 0; i < 99; ++i) doubling += "X = $(X)$(X)\n";
  EXPECT_THAT(condor_x(doubling), HasSubstr("X has grown too large"));
}

PbsHookConfig pbs(const std::string& content) {
  const Tree tree{{"hook.json", content}};
  Sources sources;
  return read_pbs_hook_config(tree.path("hook.json"), sources);
}

TEST(PbsHook, FindsTheLinesOfTheLastDevicesSection) {
  const PbsHookConfig config = pbs(R"({"devices": {"enabled": false}, "note": "a \" ] {",
    "cgroup": {"devices": {"enabled": false, "allow": ["a"]},
      "devic\u0065s": {"allow": [["/dev/fuse",
          "rw"], 7,
        "c 1:* m"],
      "enabled": "host in: a,b"}}})");
  EXPECT_TRUE(config.devices_enabled);
  EXPECT_EQ(config.enabled_line, 6);
  std::vector<std::string> entries;
  for (const PbsAllowEntry& entry : config.allow) {
    entries.push_back(text("{} {}", entry.line, entry.rule ? entry.rule->device + entry.rule->major : "bad"));
  }
  EXPECT_THAT(entries, ElementsAre("3 fuse", "4 bad", "5 1"));
}

TEST(PbsHook, NamesTheCauseOfBadJson) {
  EXPECT_THAT(shown(pbs("{\n\"a\": \u201cb\u201d}").fault), ::testing::MatchesRegex("2: .*curly quotes.*"));
  EXPECT_THAT(shown(pbs("{\n\"a\" : ,\n\"b\": 1}").fault),
              ::testing::MatchesRegex("2: .*lost the brackets.*"));
  EXPECT_THAT(shown(pbs("{\"a\": \"x\",\n\"y\",\n\"b\": 1}").fault),
              ::testing::MatchesRegex("2: .*lost the brackets.*"));
  EXPECT_THAT(shown(pbs("{\"a\": [1,\n]}").fault), StartsWith("2: not valid JSON: a comma"));
  EXPECT_EQ(shown(pbs("{\n// c\n}").fault), "2: not valid JSON: JSON has no comments");
  EXPECT_THAT(shown(pbs("{\n\"a\": \"open\n}").fault), StartsWith("2: not valid JSON at"));
  EXPECT_THAT(shown(pbs("{\n\"a\": {}\n").fault), StartsWith("2: not valid JSON: the file ends"));
  EXPECT_EQ(shown(pbs("").fault), "1: not valid JSON: the file is empty");
  EXPECT_EQ(shown(pbs("[]").fault), "1: the file is not a JSON object");
  EXPECT_EQ(shown(pbs("{\"a\": \"\u201cb\u201d\"}").fault), "no fault");
}

TEST(Pam, FollowsIncludesByTypeAndKnowsWhatAJumpSkips) {
  const Tree tree{{"sshd",
                   "auth include both\n@include first\nSESSION substack both # x\n"
                   "-session \\\n# c\n optional /lib/c.so\nsession required d.so\nsession include absent\n"},
                  {"first", "session [success=ok default=2] j.so\naccount required k.so"},
                  {"both", "auth required a.so\nsession required b.so\nsession [default=5] b2.so"}};
  Sources sources(tree.root());
  std::vector<std::string> seen;
  for (const PamModule& module : read_pam_stack(tree.path("sshd"), sources).modules) {
    seen.push_back(text("{}:{}{}", module.name, module.place.line, module.can_be_skipped ? "?" : ""));
  }
  EXPECT_THAT(seen, ElementsAre("a.so:1", "j.so:1", "k.so:2", "b.so:2?", "b2.so:3?", "c.so:4?", "d.so:7"));
  EXPECT_EQ(sources.gaps().size(), 1U);
}

TEST(Apptainer, KeepsTheFirstValueThatIsNotEmpty) {
  const Tree tree{
      {"a",
       "#max loop devices = 1\nMax Loop Devices = 2\nmax loop devices =\n max loop devices=0x10\r\n"
       "max loop devices = x\n"},
      {"b", "\nallow setuid = yes # why"}};
  Sources sources;
  const ApptainerConfig config = read_apptainer_config(tree.path("a"), sources);
  EXPECT_EQ(config.get("max loop devices", "").line, 4);
  EXPECT_EQ(apptainer_number(config.get("max loop devices", "").value), 16U);
  EXPECT_EQ(shown(config.fault), "no fault");
  EXPECT_THAT(shown(read_apptainer_config(tree.path("b"), sources).fault),
              StartsWith("2: allow setuid is 'yes # why'"));
}

TEST(Toml, TakesNoLetterForWhiteSpace) {
  for (const std::string letter : {"\u00e9", "\u0389", "\u3042"}) {
    const TomlDocument document = parse_toml(text("a = \"\"\"\\\n{}\"\"\"", letter));
    ASSERT_EQ(document.settings.size(), 1U);
    EXPECT_EQ(document.settings[0].value.string, letter);
    for (const std::string& bad : {text("a{} = 1", letter), text("{} = 1", letter), text("a = 1{}", letter)})
      EXPECT_THAT(parse_toml(bad).mistake.value_or(TomlMistake{}).message, HasSubstr("not valid TOML"));
  }
}

TEST(Toml, ListsSettingsWithTheirTablesAndLines) {
  const TomlDocument document = parse_toml("\xef\xbb\xbfz = ['1']\r\n[t]\r\n'a' = true\r\n");
  ASSERT_EQ(document.settings.size(), 2U);
  EXPECT_EQ(document.settings[0].value.strings, std::vector<std::string>{"1"});
  EXPECT_THAT(document.settings[1].key, ElementsAre("t", "a"));
  EXPECT_EQ(document.settings[1].line, 3);
  EXPECT_EQ(parse_toml("\na = \u201cb\u201d").mistake.value_or(TomlMistake{}).line, 2);
}

TEST(Plugstack, FollowsAPatternIntoTheCopy) {
  const Tree tree{
      {"s[1]/plugstack.conf", "include /etc/slurm/d/*.conf\n#required no.so\ninclude absent\nrequired\n"},
      {"s[1]/d/a.conf", "optional /lib/a.so x=1\n"},
      {"s[1]/d/b.off", "required b.so\n"}};
  Sources sources(tree.path("s[1]"));
  const Plugstack stack = read_plugstack(tree.path("s[1]/plugstack.conf"), sources);
  ASSERT_EQ(stack.plugins.size(), 1U);
  EXPECT_EQ(stack.plugins[0].name, "a.so");
  EXPECT_EQ(shown(stack.fault), "no fault");
}

}  // namespace
}  // namespace gpufence::testing
