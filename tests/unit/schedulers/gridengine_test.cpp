// Reading what Grid Engine gave a job. The spooled job is a real one, from `qsub -l gpu=2,h_rt=100 -pe smp
// 3`.
#include <gmock/gmock.h>

#include "base/files.h"
#include "schedulers/gridengine/qstat.h"
#include "schedulers/gridengine/spooled_job.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using namespace gridengine;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Counted = ResourceRequest::Counted;

std::string sample(const char* name) {
  return must(read_file(text("{}/tests/fuzz/seeds/gridengine/{}", GPUFENCE_SOURCE_DIR, name)));
}

GpuResources usual() {
  return GpuResources(Config{});
}

TEST(GridEngine, ASpooledJobThatIsCutGivesItsRequestsOrAnError) {
  const std::string whole = sample("spooled");
  EXPECT_FALSE(parse_spooled_job(whole, 2));
  EXPECT_TRUE(parse_spooled_job(whole, 1));
  for (size_t size = 0; size <= whole.size(); ++size) {
    const auto requests = parse_spooled_job(whole.substr(0, size), 1);
    if (!requests) continue;
    EXPECT_EQ(must(share_of(*requests, usual(), {.slots_here = 3})).count, 6U) << size;
  }
}

TEST(GridEngine, CountsEachKindOfConsumable) {
  const auto count = [](double amount, Counted counted, bool is_parallel_task) {
    return share_of({{"gpu", amount, counted}}, usual(),
                    {.slots_here = 4, .is_parallel_task = is_parallel_task});
  };
  EXPECT_EQ(must(count(1, Counted::no, false)).count, 0U);
  EXPECT_EQ(must(count(0.5, Counted::for_each_slot, true)).count, 2U);
  EXPECT_EQ(must(count(2, Counted::for_the_job, false)).count, 2U);
  EXPECT_EQ(must(count(2, Counted::for_the_job, true)).count, 0U);
  EXPECT_EQ(must(count(2, Counted::for_each_host, true)).count, 2U);
  for (const double amount : {0.5, -1.0, 1e30})
    EXPECT_THAT(count(amount, Counted::for_the_job, false).error().message, HasSubstr("not a whole number"));
}

TEST(GridEngine, TakesFromQstatOnlyThisTasksGpusOnThisHost) {
  const std::string xml = sample("resource-map.xml");
  const auto share = [&](uint32_t task, const char* host) {
    return must(share_in_qstat(xml, usual(), {1, task, host}));
  };
  EXPECT_THAT(share(1, "n1").names, ElementsAre("gpu2", "1"));
  EXPECT_THAT(share(1, "n2").names, ElementsAre("0"));
  EXPECT_THAT(share(1, "n3").names, ElementsAre());
  EXPECT_EQ(share(1, "n1").count, 0U);
  EXPECT_EQ(share(2, "n1").count, 3U);
  EXPECT_FALSE(share_in_qstat(xml, usual(), {2, 1, "n1"}));
  EXPECT_FALSE(share_in_qstat(xml.substr(0, xml.size() / 2), usual(), {1, 1, "n1"}));
}

}  // namespace
}  // namespace gpufence::testing
