#include "process/process.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "schedulers/slurm/witness.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

std::vector<std::string> mounts_in(const std::string& mountinfo) {
  std::vector<std::string> mounts;
  for (const CgroupMount& mount : parse_cgroup_mounts(mountinfo)) {
    mounts.push_back(
        text("v{} {} at {}", mount.version == CgroupVersion::v1 ? 1 : 2, mount.root, mount.mount_point));
  }
  return mounts;
}

TEST(Cgroups, APathMayHoldColonsAndAControllerMayShareItsHierarchy) {
  const CgroupPaths paths =
      parse_cgroup_paths("4:name=devices:/no\n3:cpu,devices:/a:b\n\nnoise\n0::/c d:e\n");
  EXPECT_EQ(paths.v1, "/a:b");
  EXPECT_EQ(paths.v2, "/c d:e");
  EXPECT_THAT(paths.all, ElementsAre("/no", "/a:b", "/c d:e"));
}

TEST(Cgroups, MountsAreUnescapedAndThoseOfOtherControllersLeftOut) {
  EXPECT_THAT(mounts_in("30 1 0:26 /a\\134b /my\\040cgroups rw shared:4 master:1 - cgroup2 none rw\n"
                        "31 1 0:27 / /devices rw - cgroup cgroup rw,memory\n"
                        "32 1 0:28 /job /v1 rw - cgroup cgroup rw,cpu,devices\n"
                        "33 1 - cgroup2\n"),
              ElementsAre("v2 /a\\b at /my cgroups", "v1 /job at /v1"));
}

TEST(Cgroups, SlurmsTreeIsToldFromItsDaemonsCgroupAndFromLookalikes) {
  for (const char* path :
       {"/slurm/uid_1/job_2", "/slurm_node1/uid_1", "/system.slice/n1_slurmstepd.scope/job_2"}) {
    EXPECT_TRUE(is_in_slurm_tree(path)) << path;
  }
  for (const char* path : {"/", "/system.slice/slurmd.service", "/user.slice/slurmy"}) {
    EXPECT_FALSE(is_in_slurm_tree(path)) << path;
  }
}

TEST(Environment, TheFirstOfANameCountsAndEmptyIsNotUnset) {
  const Environment environment({"AB=0", "A=x=1", "A=2", "EMPTY=", "BARE"});
  EXPECT_EQ(environment.get("A"), "x=1");
  EXPECT_EQ(environment.get("EMPTY"), "");
  EXPECT_FALSE(environment.has("BARE"));
}

TEST(Process, ReadsFromProcWhatAProcessKnowsOfItself) {
  const Process inside = must(this_process());
  const Process outside = must(read_process(getpid()));
  EXPECT_EQ(outside.uid, getuid());
  EXPECT_EQ(outside.cgroups.all, inside.cgroups.all);
  EXPECT_EQ(outside.environment.get("PATH"), inside.environment.get("PATH"));
  EXPECT_THAT(must(list_processes()), Contains(getpid()));
  EXPECT_EQ(process_state(getpid()), 'R');
  constexpr pid_t kPastTheLastPid = 1 << 23;
  EXPECT_EQ(process_state(kPastTheLastPid), std::nullopt);
  EXPECT_FALSE(read_process(kPastTheLastPid));
}

// Real kernels' files, with the answers that their list of sources gives.
class CgroupCaptures : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!exists(shared_path("captures"))) GTEST_SKIP() << "no shared samples";
  }
  static std::string capture(const std::string& name) {
    return must(read_file(shared_path("captures/cgroup/" + name)));
  }
};

TEST_F(CgroupCaptures, Paths) {
  for (const auto& [file, v1, v2, in_slurm] :
       {std::tuple{"hybrid-arm/cgroup", "/user.slice", "/user.slice/user-0.slice/session-1.scope", false},
        {"pbs-v1.cgroup", "/pbspro.service/jobid/174849168.gadi-pbs", "-", false},
        {"slurm-v1-devices-line.cgroup", "/slurm/uid_2101171/job_280678/step_interactive/task_0", "-", true},
        {"slurm-v1-freezer-only.cgroup", "/system.slice/slurmd.service", "-", false},
        {"slurm-v2.cgroup", "-", "/system.slice/slurmstepd.scope/job_1392969/step_0/user/task_0", true},
        {"v1-power-gpu-node/cgroup", "/", "-", false},
        {"v2-dgx-gb10/cgroup", "-", "/user.slice/user-61469.slice/session-3210.scope", false}}) {
    const CgroupPaths paths = parse_cgroup_paths(capture(file));
    EXPECT_EQ(paths.v1.value_or("-"), v1) << file;
    EXPECT_EQ(paths.v2.value_or("-"), v2) << file;
    EXPECT_EQ(is_in_slurm_tree(paths.v1.value_or(v2)), in_slurm) << file;
  }
  EXPECT_THAT(parse_cgroup_paths(capture("slurm-v1-freezer-only.cgroup")).all,
              Contains("/slurm/uid_7319/job_748468/step_0"));
}

TEST_F(CgroupCaptures, Mounts) {
  EXPECT_THAT(mounts_in(capture("hybrid-ubuntu.mountinfo")),
              ElementsAre("v2 / at /sys/fs/cgroup/unified", "v1 / at /sys/fs/cgroup/devices"));
  EXPECT_THAT(mounts_in(capture("v1-fedora.mountinfo")), ElementsAre("v1 / at /sys/fs/cgroup/devices"));
  const char* const outside = "v2 /../.. at testdata/docker2/sys/fs/cgroup";
  EXPECT_THAT(
      mounts_in(capture("v2-container.mountinfo")),
      ElementsAre("v2 / at /sys/fs/cgroup", outside, ::testing::StartsWith("v2 / at testdata"), outside));
  EXPECT_THAT(mounts_in(capture("v2-dgx-gb10/mounts")), IsEmpty()) << "this is not mountinfo's format";
}

}  // namespace
}  // namespace gpufence::testing
