#include "summary/summary.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "formats/hostlist.h"
#include "summary/host_list.h"

namespace gpufence::summary {
namespace {

using ::testing::HasSubstr;

std::string summarised(const std::string& input) {
  Reading reading;
  read_reports(input, "in", reading);
  return as_text(group_reports(reading.reports), reading.damaged);
}

std::string doctor(const std::string& node, const std::string& summary, const std::string& findings = "") {
  return text(R"({{"schema":1,"node":"{}","summary":"{}","findings":[{}]}})", node, summary, findings) + "\n";
}

std::string finding(const char* severity, const char* id, const char* message) {
  return text(R"({{"id":"{}","severity":"{}","message":"{}"}})", id, severity, message);
}

std::vector<std::string> status(const std::string& node, const std::string& gpus) {
  return {"{",
          "  \"schema\": 1,",
          text(R"(  "node": "{}",)", node),
          "  \"gpus\": [",
          "    " + gpus,
          "  ],",
          "  \"queue\": []",
          "}"};
}

TEST(HostList, FoldsWhatExpandsBackToTheSameNames) {
  const std::vector<std::string> names{
      "n9",   "n10",    "n08",    "n09", "n",    "login", "r1n2", "r1n1",
      "r2n1", "a1.dc2", "a2.dc2", "g99", "g100", "g0",    "7",    "x12345678901234567890123"};
  EXPECT_EQ(host_list(names),
            "7,a[1-2].dc2,g[0,99-100],login,n,n[9,08-10],r1n[1-2],r2n1,x12345678901234567890123");
  EXPECT_THAT(expand_hostlist(host_list(names), 100).value_or({}),
              ::testing::UnorderedElementsAreArray(names));
}

TEST(Summary, PutsTheWorstFirstAndThenTheRarest) {
  EXPECT_EQ(summarised(doctor("n1", "8 GPUs") + doctor("n2", "8 GPUs") + doctor("n2", "8 GPUs") +
                       doctor("n3", "7 GPUs") + doctor("n4", "8 GPUs", finding("warning", "w", "hm")) +
                       doctor("n5", "8 GPUs", finding("error", "e", "one")) +
                       doctor("n6", "8 GPUs", finding("error", "e", "two\\u001b"))),
            "n[5-6] (2 nodes): error: 8 GPUs\n"
            "  error: one [e] on n5\n"
            "  error: two\\x1b [e] on n6\n"
            "n4 (1 node): warning: 8 GPUs\n"
            "  warning: hm [w]\n"
            "n3 (1 node): ok: 7 GPUs\n"
            "n[1-2] (2 nodes): ok: 8 GPUs\n"
            "6 nodes, 3 with problems\n");
}

TEST(Summary, TakesJobsThatDifferOnlyInTheirGpusForAlike) {
  EXPECT_THAT(
      summarised(" 9: " + doctor("n1", "it has GPU-24a2cfec") + "10: " + doctor("n2", "it has GPU-35a012ac")),
      HasSubstr("n[1-2] (2 nodes): ok: it has GPU-*\n"));
}

TEST(Summary, UntanglesInterleavedDocumentsByTheirLabels) {
  const auto first = status("a", R"({"holders": [{}, {}]}, {"holders": []})");
  const auto second = status("b", R"({"trespassers": [{"user": "user4", "pid": 42}]})");
  std::string labelled, bare;
  for (size_t i = 0; i < first.size(); ++i) {
    labelled += text("a: {}\r\nb: {}\r\n{}", first[i], second[i], i == 2 ? "a: a warning\n\n" : "");
    bare += text("{}\n{}\n", first[i], second[i]);
  }
  const std::string output = summarised("\xef\xbb\xbf" + labelled);
  EXPECT_THAT(output,
              HasSubstr("damaged: in, line 7 (a): not JSON: 'a warning'\nb (1 node): warning: 1 GPU;"));
  EXPECT_THAT(output, HasSubstr("by user4 (process 42) [trespasser]"));
  EXPECT_THAT(output, HasSubstr("a (1 node): ok: 2 GPUs; 1 GPU held\n"));
  EXPECT_THAT(summarised(bare), HasSubstr("have each line labelled"));
  EXPECT_THAT(summarised(bare), HasSubstr("\n0 nodes"));
}

TEST(Summary, NamesEachDamagedLineAndLosesNoOther) {
  const std::string output =
      summarised("n1: " + doctor("n1", "8 GPUs").substr(0, 30) +
                 "\nn2: {\nn3: {\"schema\":2,\"findings\":[]}\nn4: {}\n" + "5: " + doctor("", "8 GPUs") +
                 "n6: " + doctor("", "8 GPUs") + "{\"a\":" + std::string(100000, '[') + "\n");
  for (const char* part :
       {"line 1 (n1): not valid JSON", "line 2 (n2): the JSON that begins here has no end",
        "line 3 (n3): its schema", "line 4 (n4): neither", "line 5 (5): the JSON names no node",
        "line 7: not valid JSON", "n6 (1 node): ok", "1 node, 0 with problems; 6 damaged lines"})
    EXPECT_THAT(output, HasSubstr(part));
}

}  // namespace
}  // namespace gpufence::summary
