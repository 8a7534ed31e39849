#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>

#include "base/duration.h"
#include "base/files.h"
#include "base/json.h"
#include "base/quote.h"
#include "base/subprocess.h"
#include "base/table.h"
#include "base/text.h"
#include "support/tree.h"

namespace gpufence {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using testing::must;
using testing::Tree;

TEST(Text, ReadsWindowsFilesLikeCleanOnes) {
  EXPECT_THAT(lines("\xEF\xBB\xBFone\r\n\r\ntwo"), ElementsAre("one", "", "two"));
  EXPECT_EQ(field("Model: \t A100\r\nDevice Minor: \t 3\r\n", "Device Minor", ':'), "3");
}

TEST(Text, ANumberIsTheWholeTextAndFits) {
  EXPECT_EQ(parse_number<unsigned>("12"), 12U);
  for (const char* bad : {"", "1x", " 1", "-1", "4294967296"})
    EXPECT_FALSE(parse_number<unsigned>(bad)) << bad;
}

TEST(Quote, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b\xff caf\xc3\xa9"), "a\\x1b[2J\\x0a\\xc2\\x9b\\xff caf\xc3\xa9");
}

TEST(Quote, AShellReadsTheWordsBackUnchanged) {
  const std::string nasty = "a b'$(c)`d`\\\n\"*";
  EXPECT_EQ(must(output_of({"sh", "-c", shell_line({"printf", "%s|%s|", nasty, ""})}, 20'000)), nasty + "||");
}

TEST(Files, RefusesAFilePastTheLimit) {
  const Tree tree{{"big", std::string(100, 'x')}};
  EXPECT_THAT(error_of(read_file(tree.path("big"), 99)), HasSubstr("larger than the limit of 99 bytes"));
  EXPECT_EQ(must(read_file(tree.path("big"), 100)).size(), 100U);
}

TEST(Files, DoesNotWaitOnAFifo) {
  const Tree tree;
  ASSERT_EQ(mkfifo(tree.path("fifo").c_str(), 0600), 0);
  EXPECT_EQ(must(read_file(tree.path("fifo"))), "");
}

TEST(Files, ReplacesALinkInsteadOfWritingThroughIt) {
  const Tree tree{{"victim", "untouched"}};
  tree.link("record", "victim");
  must(replace_file(must(open_directory(tree.root())).get(), "record", "new", 0644));
  EXPECT_EQ(must(read_file(tree.path("victim"))), "untouched");
  EXPECT_EQ(must(read_file(tree.path("record"))), "new");
  EXPECT_THAT(must(names_in(tree.root())), ElementsAre("record", "victim"));
}

TEST(Json, KeepsKeyOrderAndWritesAnyBytesAsText) {
  const Json document = Json{{"b", "\x1b\"\xff"}, {"a", std::vector<int>{1, 2}}, {"c", nullptr}};
  EXPECT_EQ(one_line(document), R"({"b":"\u001b\"\ufffd","a":[1,2],"c":null})");
  EXPECT_EQ(integer_in(member(must(parse_json(indented(document))), "a").at(1)), 2);
}

TEST(Json, AValueOfAnotherTypeReadsAsNothing) {
  for (const char* written : {"null", "[1]", "{}", "1.5", "18446744073709551615"}) {
    const Json value = must(parse_json(written));
    EXPECT_TRUE(member(value, "a").is_null()) << written;
    EXPECT_FALSE(string_in(value) || integer_in(value) || boolean_in(value) || strings_in(value)) << written;
  }
  EXPECT_EQ(one_line({{"a", std::optional<int>()}, {"b", std::optional(2)}}), R"({"a":null,"b":2})");
}

TEST(Json, RefusesBrokenAndBottomlessInput) {
  EXPECT_THAT(error_of(parse_json("{\n\"a\": ")), HasSubstr("line 2"));
  EXPECT_THAT(error_of(parse_json(std::string(100'000, '['))), HasSubstr("nested more than 64"));
  EXPECT_THAT(error_of(parse_json(std::string("{}\0{", 4))), HasSubstr("zero byte"));
}

TEST(Subprocess, GivesUpOnAChildThatNeverAnswers) {
  const auto answer = ask_child([]() -> Result<std::string> { return std::to_string(pause()); }, 50);
  ASSERT_FALSE(answer);
  EXPECT_EQ(answer.error().code, ETIMEDOUT);
}

TEST(Subprocess, ReportsAFailureEvenWhenTheCallerIgnoresSigchld) {
  const auto before = signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(error_of(output_of({"sh", "-c", "echo no luck >&2; exit 3"}, 20'000)), "sh failed: no luck");
  EXPECT_EQ(signal(SIGCHLD, before), SIG_IGN);
}

TEST(Table, AlignsByCharactersAndEscapesCells) {
  EXPECT_EQ(format_table({{"caf\xc3\xa9", "x"}, {"a", "\a"}}), "caf\xc3\xa9  x\na     \\x07\n");
}

TEST(Duration, TakesSecondsOrUnits) {
  EXPECT_EQ(must(parse_duration("0")), 0);
  EXPECT_EQ(must(parse_duration("0.25")), 250);
  EXPECT_EQ(must(parse_duration("10m")), 600'000);
  EXPECT_EQ(must(parse_duration("1H30m")), 5'400'000);
  for (const char* bad : {"", "m", "-1", "1h30", "10 minutes", "1.", "1.2.3", "99999999999"})
    EXPECT_THAT(error_of(parse_duration(bad)), HasSubstr("is not a duration")) << bad;
  EXPECT_EQ(duration_text(59) + " " + duration_text(7500) + " " + duration_text(273'600), "59s 2h05m 3d04h");
}

TEST(Quote, FitsTextToColumnsWithoutSplittingACharacter) {
  EXPECT_EQ(shortened("abcdef", 6), "abcdef");
  EXPECT_EQ(shortened("abcdefg", 6), "abc...");
  EXPECT_EQ(shortened("\u6f22\u5b57\u6f22\u5b57", 6), "\u6f22...");
  EXPECT_EQ(shortened("abc", 2), "..");
  EXPECT_EQ(wrapped("one two three", 8), "one two\n  three\n");
}

}  // namespace
}  // namespace gpufence
