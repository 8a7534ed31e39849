#include <gmock/gmock.h>

#include "schedulers/slurm/cgroups.h"
#include "schedulers/slurm/controller.h"
#include "schedulers/slurm/step.h"
#include "support/tree.h"

namespace gpufence {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;
using Indices = std::vector<unsigned>;

constexpr uint32_t kBatch = 0xfffffffb;

// In PCI order: two A100s with the minors 2 and 3, then an A100 and a T4 with the minors 0 and 1.
Node four_gpus() {
  Node node;
  for (const unsigned minor_number : {2, 3, 0, 1}) {
    Gpu& gpu = node.gpus.emplace_back();
    gpu.runtime = Runtime::cuda;
    gpu.pci = gpu.address = text("0000:0{}:00.0", node.gpus.size());
    gpu.model = minor_number == 1 ? "Tesla T4" : "NVIDIA A100-SXM4-40GB";
    gpu.nvidia_minor = NvidiaMinor{minor_number};
    gpu.nodes = {{text("/dev/nvidia{}", minor_number), {kNvidiaMajor, minor_number}}};
  }
  return node;
}

Node four_a100s() {
  Node node = four_gpus();
  node.gpus[3].model = node.gpus[0].model;
  return node;
}

struct Site {
  Node node = four_gpus();
  bool constrains = true;
  std::vector<std::string> plugins{"nvml", "nvidia"};
};

Result<SlurmGpuList> list_for(const std::string& node_gres, const std::string& gres_conf,
                              const Site& site = {}) {
  const testing::Tree tree{{"gres.conf", gres_conf + "\n"},
                           {"cgroup.conf", site.constrains ? "ConstrainDevices=yes\n" : ""},
                           {"plugins/gres_gpu.so", ""}};
  tree.write("slurm.conf",
             text("GresTypes=gpu\nTaskPlugin=task/cgroup\nPluginDir=/absent:{}\nNodeName=n1 Gres={}\n",
                  tree.path("plugins"), node_gres));
  for (const std::string& plugin : site.plugins) tree.write(text("plugins/gpu_{}.so", plugin), "");
  return SlurmGpuList::read(site.node, slurm_environment("", tree.path("slurm.conf"), "n1"));
}

Indices indices(const std::vector<GpuRef>& refs) {
  Indices found;
  for (const GpuRef& ref : refs) found.push_back(value_of(ref.gpu));
  return found;
}

TEST(SlurmGpuList, TakesTheFirstDetectedGpusByFileNameAndNumbersThemInPciOrder) {
  EXPECT_THAT(indices(must(list_for("gpu:3", "AutoDetect=nvml")).all()), ElementsAre(0, 2, 3));
  EXPECT_THAT(indices(must(list_for("gpu:3", "AutoDetect=nvidia")).all()), ElementsAre(2, 3, 0));
  EXPECT_THAT(indices(must(list_for("gpu:a100:2", "AutoDetect=nvml")).all()), ElementsAre(0, 2));
  EXPECT_THAT(indices(must(list_for("gpu:4", "AutoDetect=nvml")).all()), ElementsAre(0, 1, 2, 3));
}

TEST(SlurmGpuList, DoesNotGuessWhichDetectedGpusAreCounted) {
  for (const char* gres : {"gpu:h100:2", "gpu:a100:1,gpu:a100-sxm4:1"}) {
    EXPECT_THAT(error_of(must(list_for(gres, "AutoDetect=nvml")).at_each("0")),
                HasSubstr("cannot tell which 2 of the 4 GPUs"));
  }
}

TEST(SlurmGpuList, KeepsTheOrderOfTheFilesWhereSlurmLacksThePlugin) {
  const char* files = "AutoDetect=nvml\nName=gpu File=/dev/nvidia[1,3,0]";
  EXPECT_THAT(indices(must(list_for("gpu:3", files)).all()), ElementsAre(1, 2, 3));
  EXPECT_THAT(indices(must(list_for("gpu:3", files, {.plugins = {}})).all()), ElementsAre(3, 1, 2));
}

TEST(SlurmGpuList, FullStopsAtTheFirstPluginThatFindsAGpu) {
  Site site{.plugins = {"nvml", "nvidia", "rsmi"}};
  site.node.gpus[0].runtime = Runtime::rocm;
  EXPECT_THAT(indices(must(list_for("gpu:3", "AutoDetect=full", site)).all()), ElementsAre(1, 2, 3));
  site.plugins = {"nvidia", "rsmi"};
  EXPECT_THAT(indices(must(list_for("gpu:3", "AutoDetect=full", site)).all()), ElementsAre(2, 3, 1));
}

TEST(SlurmGpuList, PutsWholeGpusFirstAndThenInstancesByTheirParentsMinor) {
  Site site;
  site.node.gpus[0].mig.resize(1);
  site.node.gpus[2].mig.resize(2);
  EXPECT_THAT(indices(must(list_for("gpu:5", "AutoDetect=nvml", site)).all()), ElementsAre(1, 3, 2, 2, 0));
}

constexpr const char* kAllFiles = "Name=gpu File=/dev/nvidia[0-3]";

TEST(SlurmGpuList, CountsAsCudaDoesWhereAllGpusAreAlikeAndNothingIsEnforced) {
  for (const char* gres_conf : {kAllFiles, "AutoDetect=nvidia"}) {
    const SlurmGpuList list = must(list_for("gpu:4", gres_conf, {four_a100s(), false}));
    EXPECT_THAT(indices(list.all()), ElementsAre(0, 1, 2, 3));
    EXPECT_FALSE(list.ambiguity());
  }
  EXPECT_THAT(indices(must(list_for("gpu:4", kAllFiles, {four_a100s()})).all()), ElementsAre(2, 3, 0, 1));
  const char* by_uuid = "AutoDetect=nvidia\nName=gpu Flags=env_uuid";
  EXPECT_THAT(indices(must(list_for("gpu:4", by_uuid, {four_a100s(), false})).all()),
              ElementsAre(2, 3, 0, 1));
}

TEST(SlurmGpuList, ElsewhereTheFilesHoldAndTheDifferenceIsKnown) {
  const SlurmGpuList mixed = must(list_for("gpu:4", kAllFiles, {four_gpus(), false}));
  EXPECT_THAT(indices(mixed.all()), ElementsAre(2, 3, 0, 1));
  EXPECT_TRUE(mixed.ambiguity());
  const SlurmGpuList some = must(list_for("gpu:3", kAllFiles, {four_a100s(), false}));
  EXPECT_THAT(indices(some.all()), ElementsAre(2, 3, 0));
  EXPECT_TRUE(some.ambiguity());
  EXPECT_FALSE(must(list_for("gpu:2", "Name=gpu File=/dev/nvidia[2-3]", {four_gpus(), false})).ambiguity());
}

TEST(SlurmGpuList, KeepsTheNumbersOfRunningJobsAndGivesEachGpuOnce) {
  const Node node = four_a100s();
  SlurmGpuList list = must(list_for("gpu:4", kAllFiles, {node, false}));
  list.keep_numbers_of(node, {.gpus = {node.gpus[2].address}});
  EXPECT_THAT(indices(list.all()), ElementsAre(2, 1, 0, 3));
  list.keep_numbers_of(node, {.gpus = {node.gpus[0].address}, .positions = {3}});
  EXPECT_THAT(indices(list.all()), ElementsAre(2, 1, 3, 0));
}

TEST(SlurmGpuList, DefersToWhatConstrainDevicesLeftOpen) {
  Node node = four_gpus();
  node.gpus[0].reachable = node.gpus[1].reachable = true;
  const SlurmGpuList list = must(list_for("gpu:4", "AutoDetect=nvml"));
  const auto checked = [&](const char* numbers) {
    return list.as_constrained(node, must(list.at_each(numbers)));
  };
  EXPECT_THAT(indices(must(checked("1"))), ElementsAre(1));
  EXPECT_THAT(indices(must(checked("0-2"))), ElementsAre(0, 1, 2));
  EXPECT_THAT(indices(must(checked("1-2"))), ElementsAre(0, 1));
  EXPECT_THAT(error_of(checked("3")), HasSubstr("but ConstrainDevices left 0"));
}

TEST(SlurmConf, AnEmptyVariableCountsAsUnset) {
  EXPECT_EQ(find_slurm_conf(Environment({"SLURM_CONF="})), find_slurm_conf({}));
  EXPECT_EQ(find_slurm_conf(Environment({"SLURM_CONF=/a"})), "/a");
}

// Slurm's positions are the PCI order here. The controller, if it is asked, says that the job has 1 and 2.
class Step : public ::testing::Test {
 protected:
  Indices gpus(uint32_t id, std::vector<std::string> variables, const char* recorded = nullptr) {
    const auto ask = [&]() -> Result<std::string> {
      ++requests;
      return std::string("1-2");
    };
    const auto record = recorded != nullptr ? std::optional(must(list->at_each(recorded))) : std::nullopt;
    return indices(must(gpus_of_step({id, Environment(std::move(variables))}, list, record, ask)).gpus);
  }

  Result<SlurmGpuList> list = list_for("gpu:4", "AutoDetect=nvml");
  int requests = 0;
};

TEST_F(Step, ReadsOnlyTheVariableThatSlurmSetsForItsKind) {
  EXPECT_THAT(gpus(kBatch, {"SLURM_JOB_GPUS=1", "SLURM_STEP_GPUS=2"}), ElementsAre(1));
  EXPECT_THAT(gpus(kBatch, {"SLURM_STEP_GPUS=2"}), IsEmpty());
  EXPECT_THAT(gpus(0, {"SLURM_JOB_GPUS=1"}), IsEmpty());
  EXPECT_THAT(gpus(0, {"SLURM_JOB_GPUS=1,2", "SLURM_STEP_GPUS=2", "SLURM_GPUS_ON_NODE=1"}), ElementsAre(2));
  EXPECT_EQ(requests, 0);
}

TEST_F(Step, NeverGetsMoreThanThePrologSaw) {
  EXPECT_THAT(gpus(0, {"SLURM_STEP_GPUS=0,1,3", "SLURM_GPUS_ON_NODE=3"}, "1,2"), ElementsAre(1));
  EXPECT_THAT(gpus(kBatch, {"SLURM_JOB_GPUS=3"}, ""), IsEmpty());
  EXPECT_EQ(requests, 0);
}

TEST_F(Step, OfAnExternalLauncherGetsTheJobsGpus) {
  EXPECT_THAT(gpus(0, {"SLURM_JOB_GPUS=0,3", "SLURM_GPUS_ON_NODE=2"}, "0,3"), ElementsAre(0, 3));
}

TEST_F(Step, WithNoRecordAsksWhereAVariableCouldBeTheUsers) {
  EXPECT_THAT(gpus(0, {"SLURM_JOB_GPUS=1,2", "SLURM_STEP_GPUS=0,1", "SLURM_GPUS_ON_NODE=2"}), ElementsAre(1));
  EXPECT_THAT(gpus(0, {"SLURM_STEP_GPUS=3"}), IsEmpty());
  EXPECT_EQ(requests, 2);
}

TEST(JobDetails, GivesThisNodesGpusAndShards) {
  const char* details =
      "JobId=7 JobName=x\r\n"
      "     Nodes=n[1-2] CPU_IDs=0 Mem=0 GRES=nic:1(IDX:1),gpu:a100:2(IDX:0,3),gpu:t4:2(IDX:5-6)\r\n"
      "     Nodes=n3 CPU_IDs=0 Mem=0 GRES=shard:3(0/4,1/4,2/4)\n"
      "     Nodes=n4 CPU_IDs=0 Mem=0 GRES=\n";
  EXPECT_THAT(gpus_in_job_details(details, {"n2"}), ElementsAre("0,3,5-6"));
  EXPECT_THAT(gpus_in_job_details(details, {"n3"}), ElementsAre("1,2"));
  EXPECT_THAT(gpus_in_job_details(details, {"n4"}), ElementsAre(""));
  EXPECT_THAT(gpus_in_job_details(details, {"n5"}), IsEmpty());
}

TEST(StepCgroup, IsFoundOnlyInSlurmsTree) {
  EXPECT_EQ(step_cgroup_of("/slurm_n1/uid_5/job_7/step_0/task_1"), "/slurm_n1/uid_5/job_7/step_0");
  EXPECT_EQ(step_cgroup_of("/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_extern/user/task_special"),
            "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_extern");
  EXPECT_EQ(step_cgroup_of("/system.slice/slurmstepd.scope/system"), std::nullopt);
  EXPECT_EQ(step_cgroup_of("/user.slice/step_0"), std::nullopt);
}

}  // namespace
}  // namespace gpufence
