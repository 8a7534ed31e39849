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

Result<SlurmGpuList> list_for(const std::string& node_gres, const std::string& gres_conf) {
  const testing::Tree tree{{"slurm.conf", "GresTypes=gpu\nNodeName=n1 Gres=" + node_gres + "\n"},
                           {"gres.conf", gres_conf + "\n"}};
  return SlurmGpuList::read(four_gpus(), slurm_environment("", tree.path("slurm.conf"), "n1"));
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
