#include <gmock/gmock.h>

#include "base/json.h"
#include "status/history/report.h"
#include "support/tree.h"

namespace gpufence::history {
namespace {

using gpufence::testing::must;
using gpufence::testing::Tree;
using ::testing::HasSubstr;

const std::string kLine =
    R"({"kind":"lease","id":"a1","name":"n","uid":5,"gpus":["g0","g1"],"start":100,"idle_seconds":1800,"ended_by":"exit","end":7300,"schema":1})";

std::string report_of(const Record& record, Format format, Grouping grouping = Grouping::none,
                      int64_t since = 0) {
  Report report(format, grouping, since, {}, [](uid_t) { return "ann"; });
  report.add(record);
  report.finish();
  return report.output;
}

Record sample() {
  Record record;
  EXPECT_TRUE(parse_record(kLine, record));
  return record;
}

TEST(History, TheQuickReaderAgreesWithTheLibraryOnEveryChangeOfOneByte) {
  for (size_t at = 0; at < kLine.size(); ++at) {
    for (const char* instead :
         {"", " ", "0", "-", "\"", "\\", ",", "]", "}", ".5", "null", "\xff", "99999999999999999999"}) {
      const std::string line = std::string(kLine).replace(at, 1, instead);
      Record quick = sample(), slow;
      const bool is_sound = parse_record_slowly(line, slow);
      ASSERT_EQ(parse_record(line, quick), is_sound) << line;
      ASSERT_TRUE(!is_sound || quick == slow) << line;
    }
  }
}

TEST(History, ReadsFilesAsPeopleSaveThemAndPassesOverDamage) {
  const Tree tree{{"history/1970-01.jsonl", "\xef\xbb\xbf" + kLine + "\r\n\r\n" + std::string(3 << 20, 'x') +
                                                "\n" + kLine + " \n" + kLine},
                  {"history/1970-02.jsonl/folder", ""},
                  {"history/1970-03.jsonl", kLine + "\n"}};
  std::vector<Record> records;
  const std::vector<Error> passed_over = must(read_history(tree.root(), 0, [&](const Record& record) {
    records.push_back(record);
    return Result<void>();
  }));
  EXPECT_EQ(records, std::vector<Record>(4, sample()));
  ASSERT_EQ(passed_over.size(), 2U);
  EXPECT_THAT(passed_over[0].message, HasSubstr("1970-01.jsonl:3:"));
  EXPECT_THAT(passed_over[1].message, HasSubstr("1970-02.jsonl"));
}

TEST(History, TotalsCountOnlyTheTimeWithinThePeriod) {
  EXPECT_THAT(report_of(sample(), Format::csv, Grouping::user), HasSubstr("\"ann\",1,4.0000,1.0000,"));
  EXPECT_THAT(report_of(sample(), Format::csv, Grouping::user, 3700), HasSubstr("\"ann\",1,2.0000,0.5000,"));
}

TEST(History, ANameStaysText) {
  Record record = sample();
  record.name = " =1+1,\"x\"\n\x1b[2J";
  EXPECT_THAT(report_of(record, Format::csv), HasSubstr(R"(,"' =1+1,""x""\x0a\x1b[2J",)"));
  EXPECT_THAT(report_of(record, Format::table), HasSubstr(R"("x"\x0a\x1b[2J)"));
  EXPECT_EQ(must(parse_json(report_of(record, Format::json)))["records"][0]["name"], record.name);
}

}  // namespace
}  // namespace gpufence::history
