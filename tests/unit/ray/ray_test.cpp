#include <gmock/gmock.h>

#include "base/json.h"
#include "ray/command_lines.h"
#include "schedulers/slurm/stepper.h"
#include "support/tree.h"

namespace gpufence::ray {
namespace {

using gpufence::testing::must;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;

template <typename T>
std::string refusal(const Result<T>& result) {
  return result ? "accepted" : result.error().describe();
}

constexpr const char* kArray = R"(JobId=8 ArrayJobId=7 ArrayTaskId=0 JobName=a
     Nodes=other CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)

JobId=7 ArrayJobId=7 ArrayTaskId=1 JobName=a
   NumNodes=5 NumCPUs=8
   JOB_GRES=gpu:a:5,gpu:b:2
     Nodes=n[08-09] CPU_IDs=0-3,8 Mem=0 GRES=gpu:a:2(IDX:0,3),gpu:b:1(IDX:4),nic:1(IDX:0)
     Nodes=n10 CPU_IDs=0 Mem=0 GRES=licence:4,gpu:1g.5gb:1(IDX:0),gpu:b:0(IDX:)
     Nodes=cpu CPU_IDs=0 Mem=0 GRES=
     Nodes=shared CPU_IDs=0 Mem=0 GRES=shard:2(0/8,2/8)
)";

TEST(Allocation, GivesEachNodeOfThisJobItsOwnShare) {
  EXPECT_THAT(must(parse_allocation(kArray, "7")),
              ElementsAre(SlurmNode{"n08", 3}, SlurmNode{"n09", 3}, SlurmNode{"n10", 1}, SlurmNode{"cpu", 0},
                          SlurmNode{"shared", 0}));
  EXPECT_THAT(refusal(parse_allocation("JobId=9 JobName=a\n   JobState=PENDING\n", "9")),
              HasSubstr("has no nodes"));
}

TEST(Step, AsksForTheWholeShareBesideOtherSteps) {
  const std::vector<SlurmNode> all{{"n0", 0}, {"n1", 3}, {"n2", 3}};
  EXPECT_THAT(step_on(all[1], all, "7"), IsSupersetOf({"--jobid=7", "--nodelist=n1", "--overlap", "--whole",
                                                       "--gpus=3", "--exclude=n0"}));
  EXPECT_THAT(step_on(all[0], all, "7"), Not(Contains(::testing::ContainsRegex("gpus|exclude"))));
}

TEST(Step, InheritsNoOptionFromTheJobOrTheCallersStep) {
  const Environment inherited(
      {"SLURM_GPUS_PER_TASK=1", "SLURM_CONF=/c", "SRUN_CPUS_PER_TASK=2", "SLURM_JOB_ID=7", "A=1"});
  EXPECT_THAT(without_step_options(inherited),
              ElementsAre(VariableChange{"SLURM_GPUS_PER_TASK"}, VariableChange{"SRUN_CPUS_PER_TASK"}));
}

TEST(Fenced, RunsInTheImageWithThePrivateFolder) {
  EXPECT_THAT(fenced("/g", {"--gpus=1"}, {}, "/f", {"a", "b c"}),
              ElementsAre("/g", "run", "--gpus=1", "--", "a", "b c"));
  EXPECT_THAT(fenced("/g", {}, {.runtime = "singularity", .image = "i.sif"}, "/f", {"a"}),
              ElementsAre("/g", "container", "--", "singularity", "exec", "--bind", "/f", "i.sif", "a"));
}

TEST(Python, IsTheCommandsOwnWhereItHasOne) {
  EXPECT_EQ(python_for({"venv/bin/python3.11", "train.py"}), "venv/bin/python3.11");
  EXPECT_EQ(python_for({"python"}), "python");
  EXPECT_EQ(python_for({"python-job.sh"}), "python3");
  EXPECT_EQ(python_for({"vllm", "serve"}), "python3");
}

TEST(Options, MustBeWholeAndNotOurs) {
  EXPECT_EQ(refusal(check_options({"--no-monitor", R"(--resources={"a": 1})"})), "accepted");
  for (const char* option : {"4", "--num-cpus 4", "--", ""})
    EXPECT_THAT(refusal(check_options({option})), HasSubstr("one word"));
  EXPECT_THAT(refusal(check_options({"--temp-dir=/x"})), HasSubstr("RAY_TMPDIR"));
}

TEST(Options, ComeLastAndOnlyWhereRayTakesThem) {
  Order order{.settings = {.options = {"--port=7000", "--num-cpus=3"}}, .node = "n1"};
  const Words head = start_arguments(order, {0, 8, "/tmp/ray-a"});
  EXPECT_THAT(head, IsSupersetOf({"--head", "--num-gpus=0", "--num-cpus=8", "--temp-dir=/tmp/ray-a/t",
                                  "--port=7000"}));
  EXPECT_EQ(head.back(), "--num-cpus=3");
  order.address = "h:1";
  const Words other = start_arguments(order, {2, 8, "/tmp/ray-a"});
  EXPECT_THAT(other, IsSupersetOf({"--address=h:1", "--num-gpus=2", "--num-cpus=3"}));
  EXPECT_THAT(other, Not(Contains(::testing::ContainsRegex("^--(head|port|temp)"))));
}

TEST(Folder, LeavesRoomForRaysLongestSocket) {
  const std::string longest = "/" + std::string(27, 'a');
  EXPECT_EQ(must(folder_parent(Environment({"TMPDIR=" + longest}))), longest);
  EXPECT_EQ(text("{}/{}{}/session_2026-12-31_23-59-59_999999_4194304/sockets/plasma_store.1", longest,
                 kFolderName, kRayFolder)
                .size(),
            107U);
  for (const std::string& unfit : Words{longest + "a", "", "relative", "/a,b"}) {
    EXPECT_EQ(must(folder_parent(Environment({"TMPDIR=" + unfit}))), "/tmp");
  }
  EXPECT_EQ(must(folder_parent(Environment({"TMPDIR=/a", "RAY_TMPDIR=/b"}))), "/b");
  EXPECT_THAT(refusal(folder_parent(Environment({"RAY_TMPDIR=" + longest + "a"}))), HasSubstr("at most 28"));
}

TEST(Authentication, IsOnUnlessTheUserHasChosen) {
  const VariableChange on{"RAY_AUTH_MODE", "token"};
  EXPECT_THAT(authentication({}, "t"), ElementsAre(on, VariableChange{"RAY_AUTH_TOKEN", "t"}));
  EXPECT_THAT(authentication(Environment({"RAY_AUTH_TOKEN_PATH=/k"}), "t"), ElementsAre(on));
  EXPECT_THAT(authentication(Environment({"RAY_AUTH_MODE=disabled"}), "t"), IsEmpty());
}

TEST(Gpus, AreOfOneKindAndCountEachMigInstance) {
  Node node;
  node.gpus = {{.runtime = Runtime::rocm, .nodes = {{"/dev/dri/renderD128"}, {"/dev/dri/card1"}}},
               {.runtime = Runtime::cuda,
                .nodes = {{"/dev/nvidia0"}},
                .mig = {{.nodes = {{"/a"}}}, {.nodes = {{"/b"}}}}}};
  const std::vector<GpuRef> instances = gpus_for_ray(node, node.whole_gpus());
  ASSERT_EQ(instances.size(), 2U);
  EXPECT_EQ(needs_variable(node, {instances[1]}).value,
            R"({"devices":["/dev/nvidia0","/b"],"library":"libcuda.so.1"})");
  EXPECT_EQ(needs_variable(node, gpus_for_ray(node, {GpuRef{}})).value,
            R"({"devices":["/dev/dri/renderD128"],"library":""})");
}

TEST(Messages, AnOrderCarriesAnyText) {
  const Order sent{{"py\n", "apptainer", "\xff.sif", {"--a=end", "--b=\n"}}, "n1", 3, "h:1", "/f"};
  const std::string line = order_line(sent);
  const Order read = must(parse_order(line));
  EXPECT_EQ(read.settings.options, sent.settings.options);
  EXPECT_EQ(order_line(read), line);
  EXPECT_FALSE(parse_order(line.substr(0, line.size() - 1)));
  EXPECT_FALSE(parse_order(kEndOfOrder));
}

TEST(Messages, EventsAreToldFromLogLines) {
  EXPECT_TRUE(parse_event("a prolog's half line" + event_line(Json{{"event", "joined"}})));
  EXPECT_FALSE(parse_event(R"({"event": "joined"})"));
  EXPECT_FALSE(parse_event("@gpufence {"));
}

std::string verdict(const std::string& facts, const Settings& settings = {}) {
  const auto judged = judge_check(must(parse_json(R"({"node": "n1", )" + facts + "}")), 2, settings);
  if (!judged) return "error: " + judged.error().describe();
  return judged->value_or(Error{}).describe();
}

TEST(Check, FailsWithoutTheGpusAndWarnsWithoutTheLibrary) {
  EXPECT_EQ(verdict(R"("gpus": 2, "closed": [], "library": "")"), "");
  EXPECT_THAT(verdict(R"("gpus": 1)"), HasSubstr("error: a Ray worker on n1 gets 1 of the node's 2 GPUs"));
  EXPECT_THAT(verdict(R"("gpus": 2, "closed": ["/dev/nvidia3"])"),
              HasSubstr("error: a Ray worker on n1 cannot open /dev/nvidia3"));
  EXPECT_THAT(verdict(R"("gpus": 2, "library": "file too short")", {.image = "i.sif"}),
              ::testing::ContainsRegex("^warning: .*file too short.*APPTAINER_NV"));
}

}  // namespace
}  // namespace gpufence::ray
