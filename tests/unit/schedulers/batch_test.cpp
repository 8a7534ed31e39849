// The pure parts of the HTCondor and PBS support.
#include <gmock/gmock.h>

#include "base/files.h"
#include "base/json.h"
#include "schedulers/htcondor/classad.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/pbs/job.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::HasSubstr;

TEST(ClassAd, NeverGivesAWrongValueWhereverItIsCut) {
  for (const char* name : {"job.ad", "machine.ad"}) {
    const std::string content = must(read_file(text("{}/tests/e2e/condor/{}", GPUFENCE_SOURCE_DIR, name)));
    const ClassAd whole = must(ClassAd::parse(content));
    for (size_t size = 0; size < content.size(); ++size) {
      const Result<ClassAd> part = ClassAd::parse(content.substr(0, size));
      for (const char* attribute : {"ClusterId", "Quotation", "Limits", "Requirements", "AssignedGPUs"}) {
        const auto found = part ? part->find(attribute) : std::nullopt;
        EXPECT_TRUE(!found || found == whole.find(attribute)) << size << ": " << found.value_or("");
      }
    }
  }
}

TEST(ClassAd, TakesOnlyAWholeLiteralForOne) {
  for (const char* expression :
       {R"("a" + "b")", "{ 1,2 }[0]", "[ a = 1 ][b]", "{ 1 } =?= { 2 }", "1 - 2", "inf"}) {
    EXPECT_EQ(string_in(classad_value(expression)), expression);
  }
  EXPECT_EQ(one_line(classad_value(R"([ a = b == "c;d"; e = { TRUE } ])")),
            R"({"a":"b == \"c;d\"","e":[true]})");
}

Result<size_t> count(const char* exec_vnode, const char* exec_host) {
  return count_local_gpus({.host = "n1", .exec_vnode = exec_vnode, .exec_host = exec_host});
}

TEST(Pbs, CountsTheGpusOfThisHostsChunks) {
  EXPECT_EQ(must(count("(n1:ncpus=1)", "n1/0")), 0);
  EXPECT_EQ(must(count("(n1:ngpus=2)+(n10:ngpus=4)+(n1:mem=1gb:ngpus=1)", "n1/0+n10/0+n1/1")), 3);
  EXPECT_EQ(must(count("(n2:ngpus=4)+(n1[0]:ngpus=1+n1[1]:ngpus=1)", "n2/0+n1/0*8")), 2);
  EXPECT_EQ(must(count("(a:ngpus=1+b:ngpus=4)+(left:ngpus=1+right:ngpus=2)", "n2/0+n1.site/0")), 3);
  EXPECT_THAT(error_of(count("(n2:ngpus=1)", "n2/0")), HasSubstr("no chunk on n1"));
  EXPECT_THAT(error_of(count("(n1:ngpus=-1)", "n1/0")), HasSubstr("'ngpus=-1'"));
}

TEST(Pbs, FindsTheJobInACgroupsPath) {
  const auto job_in = [](const char* path) { return pbs_cgroup_around(path).value_or(PbsCgroup{}).job_id; };
  EXPECT_EQ(job_in("/pbspro.service/jobid/17.server"), "17.server");
  EXPECT_EQ(job_in("/system.slice/pbs.service/gpufence.pbs.18[2].server/gpufence-1-ab"), "18[2].server");
  EXPECT_EQ(job_in("/system.slice/pbs.service"), "");
  EXPECT_EQ(job_in("/pbs_jobs.service/jobid"), "");
}

}  // namespace
}  // namespace gpufence::testing
