#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <cstring>

#include "base/json.h"
#include "base/text.h"
#include "doctor/abridge.h"
#include "doctor/libraries.h"
#include "doctor/report.h"
#include "formats/elf.h"
#include "launch/launch.h"
#include "support/tree.h"

namespace gpufence::doctor {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;
using testing::Tree;
using Refs = std::vector<GpuRef>;
using Strings = std::vector<std::string>;

Refs refs(std::initializer_list<unsigned> indices) {
  Refs found;
  for (const unsigned index : indices) found.push_back({HostIndex{index}});
  return found;
}

// A process in no job, which can open each of these GPUs.
Facts shell_with(const std::vector<Runtime>& runtimes, Strings variables = {}) {
  Facts facts;
  facts.process.environment = Environment(std::move(variables));
  for (unsigned i = 0; i < runtimes.size(); ++i) {
    Gpu gpu{.runtime = runtimes[i], .uuid = text("GPU-{}abc", i), .model = "A100", .reachable = true};
    gpu.nodes = {{text("/dev/gpu{}", i)}, {text("/dev/dri/card{}", i)}};
    if (runtimes[i] == Runtime::rocm) gpu.kfd_node = 100 - i;  // against PCI order
    for (const DeviceNode& device : gpu.nodes) facts.verdicts[device.path] = Verdict::open;
    facts.node.gpus.push_back(gpu);
  }
  return facts;
}

Facts nvidia_shell(Strings variables = {}) {
  return shell_with(std::vector(4, Runtime::cuda), std::move(variables));
}

Facts in_job(Facts facts, const Refs& gpus) {
  facts.job = job_named("slurm", "7", "0");
  facts.grant = Grant{facts.job, gpus};
  facts.owned = gpus;
  return facts;
}

Facts fenced(Facts facts) {
  for (const GpuRef& ref : facts.node.whole_gpus()) {
    if (contains(facts.owned, ref)) continue;
    Gpu& gpu = facts.node.gpus[value_of(ref.gpu)];
    gpu.reachable = false;
    for (const DeviceNode& device : gpu.nodes) facts.verdicts[device.path] = Verdict::denied_by_cgroup;
  }
  return facts;
}

Strings ids(Facts facts) {
  Strings found;
  for (const Diagnosis& one : diagnose(Case(std::move(facts)))) found.push_back(one.id);
  return found;
}

TEST(Masks, ReadsWhatCudaReads) {
  const Node node = nvidia_shell().node;
  const auto named = [&](const char* value) {
    return read_mask(node, "CUDA_VISIBLE_DEVICES", value, node.whole_gpus()).named;
  };
  EXPECT_EQ(named("2,0"), refs({2, 0}));
  EXPECT_EQ(named(" 2, 0,\r"), refs({2, 0}));
  EXPECT_EQ(named("0,2,-1,1"), refs({0, 2}));
  EXPECT_EQ(named("1,9,2"), refs({1}));
  EXPECT_EQ(named("GPU-3,1"), refs({3}));
  EXPECT_EQ(named("1,1"), refs({}));
}

TEST(Masks, EverySpellingOfNoGpuIsQuietWhereNoneWasGranted) {
  for (const std::string value : {"", "-1", "10000", "none"}) {
    const Facts shell = nvidia_shell({"CUDA_VISIBLE_DEVICES=" + value});
    EXPECT_THAT(ids(shell), IsEmpty()) << value;
    EXPECT_THAT(ids(fenced(in_job(shell, {}))), IsEmpty()) << value;
    EXPECT_THAT(ids(fenced(in_job(shell, refs({1})))), ElementsAre("mask-missing")) << value;
  }
}

TEST(Masks, SlurmsWordForNoGpuIsTracedToSlurm) {
  const Facts shell = nvidia_shell({"CUDA_VISIBLE_DEVICES=NoDevFiles"});
  for (const Facts& facts : {shell, fenced(in_job(shell, {})), fenced(in_job(shell, refs({1})))}) {
    const std::vector<Diagnosis> found = diagnose(Case(facts));
    ASSERT_EQ(found.size(), 1);
    EXPECT_THAT(found[0].cause, HasSubstr("Slurm writes that word"));
  }
}

TEST(Masks, AJobWithNoGpuIsToldToAskForOne) {
  for (const Strings& variables : {Strings{}, Strings{"CUDA_VISIBLE_DEVICES=0"}}) {
    const Diagnosis found = diagnose(Case(in_job(nvidia_shell(variables), {}))).at(0);
    EXPECT_THAT(found.remedies.at(0).line, HasSubstr("--gres=gpu"));
  }
}

TEST(Masks, AFenceNeedsNoMask) {
  EXPECT_THAT(ids(fenced(in_job(nvidia_shell(), refs({1, 3})))), IsEmpty());
  EXPECT_THAT(ids(in_job(nvidia_shell(), refs({1, 3}))), ElementsAre("mask-missing", "not-enforced"));
  EXPECT_THAT(ids(in_job(nvidia_shell(), refs({0, 1, 2, 3}))), IsEmpty());
}

TEST(Masks, ATaskMayNameAndOpenItsJobsOtherGpus) {
  Facts task = fenced(in_job(nvidia_shell({"CUDA_VISIBLE_DEVICES=1"}), refs({1, 3})));
  task.grant->gpus = refs({1});
  EXPECT_THAT(ids(task), IsEmpty());
}

TEST(Masks, CudasOrderIsNotGuessedAmongUnlikeGpus) {
  Facts facts = in_job(nvidia_shell({"CUDA_VISIBLE_DEVICES=0"}), refs({2}));
  facts.node.gpus[2].model = "H100";
  EXPECT_THAT(ids(facts), ElementsAre("not-enforced"));
  EXPECT_THAT(left_unchecked(Case(facts)), ElementsAre(HasSubstr("fastest first")));
  facts.process.environment = Environment({"CUDA_VISIBLE_DEVICES=0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"});
  EXPECT_THAT(ids(facts), ElementsAre("mask-wrong-gpu", "not-enforced"));
}

TEST(Masks, AnInstancesUuidIsLeftUncheckedRatherThanDoubted) {
  Facts facts = shell_with({Runtime::cuda}, {"CUDA_VISIBLE_DEVICES=MIG-1b9a7e30"});
  facts.node.gpus[0].mig = {{.nodes = {{"/dev/cap"}}, .reachable = true}};
  EXPECT_THAT(ids(facts), IsEmpty());
  EXPECT_THAT(left_unchecked(Case(facts)), ElementsAre(HasSubstr("only NVML")));
  facts.node.gpus[0].mig[0].uuid = "MIG-8e25d0c4";
  EXPECT_THAT(ids(facts), ElementsAre("mask-out-of-range"));
}

TEST(Masks, RocmCountsInItsOwnOrderAndStacks) {
  const auto job = [](Strings variables) {
    return ids(in_job(shell_with(std::vector(4, Runtime::rocm), std::move(variables)), refs({2})));
  };
  EXPECT_THAT(job({"HIP_VISIBLE_DEVICES=1"}), ElementsAre("not-enforced"));
  EXPECT_THAT(job({"HIP_VISIBLE_DEVICES=2"}), ElementsAre("mask-wrong-gpu", "not-enforced"));
  EXPECT_THAT(job({"ROCR_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=0"}), ElementsAre("not-enforced"));
  EXPECT_THAT(job({"ROCR_VISIBLE_DEVICES=1", "CUDA_VISIBLE_DEVICES=1"}),
              ElementsAre("masks-stacked", "not-enforced"));
  EXPECT_THAT(job({"ROCR_VISIBLE_DEVICES=1,2", "HIP_VISIBLE_DEVICES=1"}),
              ElementsAre("masks-stacked", "not-enforced"));
}

TEST(Masks, AnEmptyIntelMaskMeansAll) {
  const std::vector two(2, Runtime::level_zero);
  EXPECT_THAT(ids(in_job(shell_with(two, {"ZE_AFFINITY_MASK="}), refs({1}))),
              ElementsAre("mask-missing", "not-enforced"));
  EXPECT_THAT(ids(shell_with(two, {"ZE_AFFINITY_MASK=1.0,1.1"})), IsEmpty());
}

TEST(Checks, WhatGpufenceSetsUpIsAlwaysHealthy) {
  EXPECT_TRUE(rc::check([] {
    const auto runtimes =
        *rc::gen::resize(8, rc::gen::container<std::vector<Runtime>>(rc::gen::element(
                                Runtime::cuda, Runtime::rocm, Runtime::level_zero, Runtime::none)));
    const Facts shell = shell_with(runtimes);
    Refs granted;
    for (const GpuRef& ref : shell.node.whole_gpus()) {
      if (*rc::gen::arbitrary<bool>())
        granted.insert(*rc::gen::arbitrary<bool>() ? granted.begin() : granted.end(), ref);
    }
    Strings variables;
    for (const auto& [name, value] : plan_variables(shell.node, {granted, granted, FenceKind::cgroup2}, {})) {
      if (value) variables.push_back(name + "=" + *value);
    }
    RC_ASSERT(ids(fenced(in_job(shell_with(runtimes, variables), granted))) == Strings());
  }));
}

TEST(Checks, NothingIsClaimedOfAReachThatIsUnknown) {
  Facts facts = in_job(nvidia_shell({"CUDA_VISIBLE_DEVICES=0"}), refs({2}));
  facts.knows_reach = false;
  EXPECT_THAT(ids(facts), IsEmpty());
  facts.process.environment = Environment({"CUDA_VISIBLE_DEVICES=4"});
  EXPECT_THAT(ids(facts), ElementsAre("mask-out-of-range"));
}

TEST(Checks, ABlockedGpuIsNotBlamedOnTheMask) {
  Facts facts = fenced(in_job(nvidia_shell({"CUDA_VISIBLE_DEVICES=0"}), {}));
  facts.grant->gpus = facts.owned = refs({1});
  EXPECT_THAT(ids(facts), ElementsAre("granted-gpu-blocked"));
}

TEST(Checks, ANodeThatTheDriverMakesOnFirstUseIsOnlyANote) {
  Facts facts = nvidia_shell();
  facts.verdicts["/dev/nvidia-uvm"] = Verdict::absent;
  EXPECT_TRUE(has_problems(make_report(Case(facts))));
  facts.can_make_nodes = true;
  EXPECT_THAT(ids(facts), ElementsAre("uvm-unavailable"));
  EXPECT_FALSE(has_problems(make_report(Case(facts))));
}

TEST(Checks, ACompatLibraryNeedsAnOlderModuleAndADataCentreCard) {
  Facts facts = nvidia_shell();
  facts.kernel_driver = "535.54.03";
  facts.libraries =
      Libraries{{Library::State::usable, "", "/usr/local/cuda/compat/libcuda.so", "535.104.05"}};
  EXPECT_THAT(ids(facts), IsEmpty());
  facts.node.gpus[0].model = "NVIDIA GeForce RTX 3090";
  EXPECT_THAT(ids(facts), ElementsAre("driver-mismatch"));
  EXPECT_THAT(ids(fenced(in_job(facts, {}))), IsEmpty());
}

Facts listing(Facts facts, std::initializer_list<unsigned> indices) {
  Answer& answer = facts.answers[Runtime::cuda];
  for (const GpuRef& ref : refs(indices)) answer.devices.push_back({0, {facts.node[ref.gpu].uuid}});
  return facts;
}

TEST(Driver, OnlyAMasksOrderMustAgree) {
  EXPECT_THAT(ids(listing(nvidia_shell(), {3, 0, 1, 2})), IsEmpty());
  EXPECT_THAT(ids(listing(nvidia_shell(), {0, 1, 2})), ElementsAre("driver-disagrees"));
  const Facts masked = nvidia_shell({"CUDA_VISIBLE_DEVICES=2,0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"});
  EXPECT_THAT(ids(listing(masked, {2, 0})), IsEmpty());
  EXPECT_THAT(ids(listing(masked, {0, 2})), ElementsAre("driver-disagrees"));
}

TEST(Driver, SettlesWhatAnIndexNamesAmongUnlikeGpus) {
  Facts facts = in_job(nvidia_shell({"CUDA_VISIBLE_DEVICES=0"}), refs({2}));
  facts.node.gpus[2].model = "H100";
  EXPECT_THAT(ids(listing(facts, {2})), ElementsAre("not-enforced"));
  EXPECT_THAT(ids(listing(facts, {0})), ElementsAre("mask-wrong-gpu", "not-enforced"));
  EXPECT_THAT(left_unchecked(Case(listing(facts, {2}))), IsEmpty());
}

TEST(Report, ShowsTheTableThenTheEvidenceTheCauseAndTheFix) {
  const Facts facts =
      fenced(in_job(shell_with({Runtime::cuda, Runtime::cuda}, {"CUDA_VISIBLE_DEVICES=1"}), refs({1})));
  EXPECT_EQ(report_text(make_report(Case(facts))), R"(Slurm job 7 has GPU-1abc and can open 1 of 2 GPUs

GPU  ID        GRANTED  OPENS  NAMED  INSIDE
0    GPU-0abc  no       no     no     -
1    GPU-1abc  yes      yes    no     -

error: CUDA_VISIBLE_DEVICES names a GPU that this process cannot reach [mask-out-of-range]
  evidence: CUDA_VISIBLE_DEVICES=1, but it can reach 1 GPU, so programs find no GPU
  cause: inside a fence or a container, the GPUs that are left are counted again from 0
  fix (user): name the granted GPUs as this process counts them:
      export CUDA_VISIBLE_DEVICES=0 CUDA_DEVICE_ORDER=PCI_BUS_ID
)");
}

TEST(Root, KeepsLinksAndDotsInside) {
  const Tree tree{{"etc/passwd", "inside"}, {"usr/lib/real", ""}};
  tree.link("absolute", "/etc/passwd");
  tree.link("usr/lib/climbing", "../../../../../etc/passwd");
  tree.link("lib", "usr/lib");
  tree.link("loop", "loop");
  const Root root(tree.root(), "/usr");
  EXPECT_EQ(root.read("/absolute", 100), "inside");
  EXPECT_EQ(root.read("/lib/climbing", 100), "inside");
  EXPECT_EQ(root.resolve("lib//./real"), "/usr/lib/real");
  EXPECT_EQ(root.resolve("/lib/.."), "/usr");
  EXPECT_FALSE(root.has("/loop"));
  ASSERT_EQ(mkfifo(tree.path("fifo").c_str(), 0600), 0);
  EXPECT_FALSE(root.read("/fifo", 100));
}

std::string cache_with(const std::string& name, const std::string& path) {
  std::string cache = "glibc-ld.so.cache1.1" + std::string(52, '\0');
  for (const auto& [offset, number] : {std::pair<size_t, size_t>{20, 1}, {52, 72}, {56, 73 + name.size()}}) {
    const auto value = static_cast<uint32_t>(number);
    std::memcpy(&cache[offset], &value, sizeof value);
  }
  return cache + name + '\0' + path + '\0';
}

TEST(Libraries, ReadsBothFormsOfTheLoadersCacheAndAnyPartOfOne) {
  const std::string cache = cache_with("libcuda.so.1", "/opt/libcuda.so.1");
  const uint32_t one = 1;
  std::string old = "ld.so-1.7.0" + std::string(21, '\0');
  std::memcpy(&old[12], &one, sizeof one);
  EXPECT_THAT(cached_paths(cache, "libcuda.so.1"), ElementsAre("/opt/libcuda.so.1"));
  EXPECT_THAT(cached_paths(old + cache, "libcuda.so.1"), ElementsAre("/opt/libcuda.so.1"));
  EXPECT_THAT(cached_paths(cache, "libcuda.so"), IsEmpty());
  for (size_t size = 0; size < 84; ++size)
    EXPECT_THAT(cached_paths(cache.substr(0, size), "libcuda.so.1"), IsEmpty());
}

TEST(Libraries, SearchesThePathThenTheCacheThenTheDefaultFolders) {
  const Tree tree{{"a/libcuda.so.1", ""}, {"opt/libcuda.so.1", ""}, {"usr/lib64/libcuda.so.1", ""}};
  const Root root(tree.root(), "/");
  const auto picked = [&](Strings variables) {
    return find_library(root, Environment(std::move(variables)), "libcuda.so.1").path;
  };
  EXPECT_EQ(picked({"LD_LIBRARY_PATH="}), "/usr/lib64/libcuda.so.1");
  tree.write("etc/ld.so.cache", cache_with("libcuda.so.1", "/opt/libcuda.so.1"));
  EXPECT_EQ(picked({}), "/opt/libcuda.so.1");
  EXPECT_EQ(picked({"LD_LIBRARY_PATH=/none;a"}), "a/libcuda.so.1");
}

TEST(Libraries, KnowsTheToolkitsOwnStubUnderAnyName) {
  const std::string conda =
      Environment::current().get("GPUFENCE_TEST_CONDA").value_or("/var/cache/gpufence/conda");
  const Result<std::string> stub = read_file(conda + "/targets/x86_64-linux/lib/stubs/libcuda.so");
  if (!stub) GTEST_SKIP() << "missing package: cuda-driver-dev_linux-64";
  const Tree tree{{"usr/lib/libcuda.so.1", *stub}};
  EXPECT_EQ(find_library(Root(tree.root(), "/"), {}, "libcuda.so.1").state, Library::State::stub);
}

TEST(Libraries, FindsTheVersionOfEitherKindOfModule) {
  EXPECT_EQ(driver_version_in("NVRM version: NVIDIA UNIX x86_64 Kernel Module  352.63  Sat Nov  7"),
            "352.63");
  EXPECT_EQ(driver_version_in("NVRM version: NVIDIA UNIX Open Kernel Module for aarch64  590.48.01  Release"),
            "590.48.01");
  EXPECT_EQ(driver_version_in("broken\nGCC version: 133.1"), "");
}

TEST(Abridged, KeepsEveryFindingWithinOnePieceOfSrunsOutput) {
  for (const size_t count : {0U, 1U, 3U, 9U}) {
    const Finding found{"granted-gpu-blocked", Severity::warning, std::string(90, 'm'),
                        std::string(300, 'f')};
    Json document{{"schema", 1}, {"node", "n1"}};
    document["findings"] = to_json(std::vector(count, found));
    document["facts"] = std::string(700, 'x');
    const Json kept = abridged(document);
    EXPECT_LT(one_line(kept).size(), kLongestSharedLine);
    EXPECT_EQ(member(kept, "abridged").is_null(), count == 0);
    ASSERT_EQ(member(kept, "findings").size(), count);
    for (const Json& one : member(kept, "findings")) {
      EXPECT_EQ(string_in(member(one, "id")), found.id);
      EXPECT_EQ(string_in(member(one, "fix")), count == 1 ? found.fix : "run doctor there");
    }
  }
}

TEST(Adapters, ALibraryThatIsCutShortExportsNothing) {
  const std::string program = must(read_file("/proc/self/exe", size_t{1} << 30));
  for (const size_t size : {0U, 5U, 64U, 4096U})
    EXPECT_EQ(exported_number(std::string_view(program).substr(0, size), "plugin_version"), std::nullopt);
}

}  // namespace
}  // namespace gpufence::doctor
