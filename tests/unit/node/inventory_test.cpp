#include <gmock/gmock.h>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/discover.h"
#include "node/vendors.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string nodes_in_words(const std::vector<DeviceNode>& nodes) {
  std::string words;
  for (const DeviceNode& node : nodes) {
    words += text(" {}={}:{}", base_name(node.path), node.number.major_number, node.number.minor_number);
  }
  return words;
}

// The trees that tests declare with this are invented, after the drivers' sources.
class Inventory : public ::testing::Test {
 protected:
  void nvidia(const std::string& pci, const std::string& information) const {
    tree.write("proc/devices", "Character devices:\n195 nvidia\n235 nvidia-caps\n\nBlock devices:\n7 loop\n");
    tree.write("proc/driver/nvidia/gpus/" + pci + "/information", information);
  }
  void drm(const std::string& device, const std::vector<std::string>& names, const char* uevent = "") const {
    tree.write("sys/devices/" + device + "/uevent", uevent);
    for (const std::string& name : names) {
      tree.link("sys/class/drm/" + name, text("../../devices/{}/drm/{}", device, name));
    }
  }
  void kfd(int number, const std::string& properties) const { tree.write(properties_of(number), properties); }
  static std::string properties_of(int number) {
    return text("sys/class/kfd/kfd/topology/nodes/{}/properties", number);
  }
  // Root can read a file of any mode, but not a folder.
  void make_unreadable(const std::string& name) const {
    std::filesystem::remove(tree.path(name));
    std::filesystem::create_directories(tree.path(name));
  }

  Node node() const { return must(read_inventory(tree.root())); }
  // A line for each GPU: its address, its UUID or "-", and its nodes.
  std::vector<std::string> gpus() const {
    const Node found = node();
    std::vector<std::string> summary;
    summary.reserve(found.gpus.size());
    for (const Gpu& gpu : found.gpus) {
      summary.push_back(
          text("{} {}{}", gpu.address, gpu.uuid.empty() ? "-" : gpu.uuid, nodes_in_words(gpu.nodes)));
    }
    return summary;
  }

  Tree tree;
};

TEST_F(Inventory, AMachineWithNoDriverHasNoGpus) {
  EXPECT_THAT(gpus(), IsEmpty());
}

TEST_F(Inventory, MixedGpusComeInPciOrderEachWithAllItsNodes) {
  nvidia("10000:01:00.0", "GPU UUID: \t GPU-aa\nDevice Minor: \t 0\n");
  nvidia("2df7:00:00.0", "GPU UUID: \t GPU-bb\nDevice Minor: \t 1\n");
  drm("pci0/2df7:00:00.0", {"card1", "card1-DP-1", "renderD130"});
  drm("pci0/0000:0a:00.0", {"card2", "renderD129"});
  kfd(1, "location_id 2560\ndrm_render_minor 129\nunique_id 255\n");
  drm("pci0/0000:00:02.0", {"card3", "renderD128"}, "DRIVER=i915\nPCI_ID=8086:9B41\n");
  drm("platform/fb000000.gpu", {"renderD131"}, "DRIVER=panthor\n");
  EXPECT_THAT(gpus(), ElementsAre("0000:00:02.0 - renderD128=226:128 card3=226:3",
                                  "0000:0a:00.0 GPU-00000000000000ff renderD129=226:129 card2=226:2",
                                  "2df7:00:00.0 GPU-bb nvidia1=195:1 renderD130=226:130 card1=226:1",
                                  "10000:01:00.0 GPU-aa nvidia0=195:0", "fb000000.gpu - renderD131=226:131"));
}

TEST_F(Inventory, ADisplayControllerIsNotAGpu) {
  drm("pci0/0000:03:00.0", {"card0"}, "DRIVER=ast\n");
  drm("platform/vgem", {"card1", "renderD128"});
  EXPECT_THAT(gpus(), IsEmpty());
  EXPECT_EQ(nodes_in_words(node().displays), " card0=226:0 renderD128=226:128 card1=226:1");
}

TEST_F(Inventory, AGpuWhoseUuidIsNotKnownYetGoesByItsAddress) {
  nvidia("0000:07:00.0", "GPU UUID: \t GPU-???????\?-???\?-???\?-???\?-????????????\nDevice Minor: \t 0\n");
  nvidia("0000:0f:00.0", "Device Minor: \t 1\n");
  const Node found = node();
  EXPECT_THAT(found.ids_of(found.whole_gpus()), ElementsAre("0000:07:00.0", "0000:0f:00.0"));
  for (const Gpu& gpu : found.gpus) EXPECT_EQ(gpu.problem, "");
}

TEST_F(Inventory, AGpuThatCannotBeUsedKeepsItsPlaceAndSaysWhy) {
  nvidia("0000:01:00.0", "Device Minor: \t 0\nGPU Excluded:\t Yes\n");
  nvidia("0000:02:00.0", "Device Minor: \t 255\n");
  make_unreadable("proc/driver/nvidia/gpus/0000:03:00.0/information");
  drm("pci0/0000:04:00.0", {"renderD128"});
  make_unreadable("sys/devices/pci0/0000:04:00.0/uevent");
  nvidia("0000:05:00.0", "Device Minor: \t 1\nGPU Excluded:\t No\n");
  const Node found = node();
  ASSERT_EQ(found.gpus.size(), 5U);
  EXPECT_TRUE(found.gpus[0].excluded);
  EXPECT_THAT(found.gpus[0].problem, HasSubstr("NVreg_ExcludedGpus"));
  EXPECT_THAT(found.gpus[1].problem, HasSubstr("gives no device minor"));
  EXPECT_THAT(found.gpus[2].problem, HasSubstr("0000:03:00.0/information"));
  EXPECT_THAT(found.gpus[3].problem, HasSubstr("0000:04:00.0/uevent"));
  EXPECT_EQ(found.gpus[4].problem, "");
}

TEST_F(Inventory, ACardOfNvidiasDriverThatProcDoesNotListHasAProblemUnlessItsNodesAreHiddenToo) {
  drm("pci0/0000:01:00.0", {"renderD128"}, "DRIVER=nvidia\nPCI_ID=10DE:20B0\n");
  drm("pci0/0000:02:00.0", {"renderD129"}, "DRIVER=nvidia\nPCI_ID=10DE:20B0\n");
  drm("pci0/0000:03:00.0", {"renderD130"}, "DRIVER=nouveau\nPCI_ID=10DE:20B0\n");
  tree.write("dev/dri/renderD128", "");
  tree.write("dev/dri/renderD130", "");
  const Node found = node();
  ASSERT_EQ(found.gpus.size(), 3U);
  EXPECT_THAT(found.gpus[0].problem, HasSubstr("/proc/driver/nvidia/gpus does not list it"));
  EXPECT_EQ(found.gpus[1].problem, "");
  EXPECT_EQ(found.gpus[2].problem, "");
}

TEST_F(Inventory, APathCoveredWithDevNullIsOutOfReach) {
  nvidia("0000:07:00.0", "Device Minor: \t 0\n");
  tree.link("dev/nvidia0", "/dev/null");
  Node found = node();
  mark_reachable(found, tree.root());
  EXPECT_FALSE(found.gpus.at(0).reachable);
  found.gpus[0].nodes[0].number = {1, 3};
  mark_reachable(found, tree.root());
  EXPECT_TRUE(found.gpus[0].reachable);
}

TEST_F(Inventory, MigInstancesHaveTheMinorsThatTheDriverGivesThem) {
  nvidia("0000:07:00.0", "Device Minor: \t 6\n");
  for (const char* instance : {"gi11/ci7", "gi2/ci0"}) {
    tree.write(text("proc/driver/nvidia/capabilities/gpu6/mig/{}/access", instance), "");
  }
  const Gpu gpu = node().gpus.at(0);
  ASSERT_EQ(gpu.mig.size(), 2U);
  EXPECT_EQ(nodes_in_words(gpu.mig[1].nodes), " nvidia-cap912=235:912 nvidia-cap920=235:920");
  tree.write("proc/devices", "Character devices:\n195 nvidia\n");
  EXPECT_THAT(node().gpus.at(0).problem, HasSubstr("no nvidia-caps"));
}

TEST_F(Inventory, AmdPartitionsAreGpusAndThoseSwitchedOffAreStrays) {
  kfd(0, "location_id 0\ndrm_render_minor 0\n");
  kfd(9, "location_id 2560\ndrm_render_minor 128\nunique_id 7\n");
  kfd(10, "location_id 2561\ndrm_render_minor 129\nunique_id 7\n");
  drm("pci0/0000:0a:00.0", {"card1", "renderD128"});
  drm("platform/amdgpu_xcp_0", {"card2", "renderD129"});
  drm("platform/amdgpu_xcp_1", {"card3", "renderD130"});
  EXPECT_THAT(gpus(), ElementsAre("0000:0a:00.0 - renderD128=226:128 card1=226:1",
                                  "0000:0a:00.1 - renderD129=226:129 card2=226:2"));
  EXPECT_EQ(nodes_in_words(node().strays), " renderD130=226:130 card3=226:3");
}

TEST_F(Inventory, AnUnreadableKfdNodeIsAnErrorBecauseItWouldShiftRocmsNumbers) {
  make_unreadable(properties_of(1));
  EXPECT_THAT(error_of(read_inventory(tree.root())), HasSubstr("nodes/1/properties"));
}

TEST_F(Inventory, ADamagedKfdNodeIsNotTakenForACpu) {
  kfd(1, "drm_render_minor 128\n");
  EXPECT_THAT(error_of(read_inventory(tree.root())), HasSubstr("gives no location_id"));
  for (const char* damaged : {"location_id 2560\n", "location_id 2560\ndrm_render_minor 12x\n"}) {
    kfd(1, damaged);
    EXPECT_THAT(error_of(read_inventory(tree.root())), HasSubstr("gives no drm_render_minor"));
  }
}

// Real drivers' files, with the answers that their list of sources gives.
class Captures : public Inventory {
 protected:
  void SetUp() override {
    if (!exists(shared_path("captures"))) GTEST_SKIP() << "no shared samples";
  }
  static std::string capture(const std::string& name) {
    return must(read_file(shared_path("captures/" + name)));
  }
  void unpack(const std::string& name) const {
    std::filesystem::remove_all(tree.path("sys"));
    must(output_of({"tar", "-xzf", shared_path("captures/" + name + ".tar.gz"), "-C", tree.root()}, 60'000));
  }
};

TEST_F(Captures, EightMi210) {
  unpack("amd-kfd/mi210-8gpu");
  EXPECT_THAT(gpus(), ElementsAre("0000:03:00.0 GPU-93bb3629c01aea1c renderD130=226:130",
                                  "0000:26:00.0 GPU-4344e78b718814cd renderD131=226:131",
                                  "0000:43:00.0 GPU-51276ac12ce05db3 renderD129=226:129",
                                  "0000:63:00.0 GPU-1901ead3a2ecd4a6 renderD128=226:128",
                                  "0000:83:00.0 GPU-f83f06efb714e6cf renderD134=226:134",
                                  "0000:a3:00.0 GPU-c34ec50444dd0a6d renderD135=226:135",
                                  "0000:c3:00.0 GPU-a3781b5a10fcf54a renderD133=226:133",
                                  "0000:e3:00.0 GPU-aea834aa2723eb57 renderD132=226:132"));
  EXPECT_EQ(node().gpus.at(0).kfd_node, 4U);
  EXPECT_THAT(node().gpus.at(0).model, HasSubstr("gfx90a"));
}

TEST_F(Captures, EightMi308OfFourPartitionsEach) {
  unpack("amd-kfd/mi308-8gpu-4part");
  std::vector<std::string> expected;
  for (const char* card :
       {"0000:0a", "0000:80", "0000:a4", "0000:c8", "0001:0b", "0001:81", "0001:a5", "0001:c9"}) {
    const size_t first = 128 + 2 * expected.size();
    for (size_t part = 0; part < 4; ++part) {
      expected.push_back(text("{0}:00.{1} - renderD{2}=226:{2}", card, part, first + part));
    }
  }
  EXPECT_THAT(gpus(), ElementsAreArray(expected));
  EXPECT_EQ(node().gpus.at(31).kfd_node, 33U);
  EXPECT_THAT(node().gpus.at(0).model, HasSubstr("gfx942"));
}

TEST_F(Captures, AnApuWithNoUniqueIdAndAnOldKernelWithNoDomain) {
  unpack("amd-kfd/phoenix-apu");
  EXPECT_THAT(gpus(), ElementsAre("0000:64:00.0 - renderD128=226:128"));
  EXPECT_THAT(node().gpus.at(0).model, HasSubstr("gfx1103"));
  unpack("amd-kfd/vega10-old-kernel");
  EXPECT_THAT(gpus(), ElementsAre("0000:19:00.0 GPU-c34ec50444dd0a6c renderD128=226:128",
                                  "0000:19:00.0+1 GPU-c34ec50444dd0a6d renderD129=226:129"));
}

TEST_F(Captures, IntelCardsOnceGivenTheRenderNodeThatTheCapturesLack) {
  for (const auto& [name, card, pci, model] :
       {std::tuple{"arc-a380-i915", 1, "0000:0b:00.0", "i915 8086:56a5"},
        {"arc-b580-xe", 1, "0000:0b:00.0", "xe 8086:e20b"},
        {"integrated-cometlake-i915", 0, "0000:00:02.0", "i915 8086:9b41"}}) {
    unpack(text("intel-drm/{}", name));
    tree.link("sys/class/drm/renderD128/device", text("../card{}/device", card));
    ASSERT_THAT(gpus(), ElementsAre(text("{0} - renderD128=226:128 card{1}=226:{1}", pci, card)));
    EXPECT_EQ(node().gpus[0].vendor, Vendor::intel);
    EXPECT_EQ(node().gpus[0].model, model);
  }
}

TEST_F(Captures, NvidiaInformationOfANewAndAnOldDriver) {
  nvidia("0000:01:00.0", capture("nvidia-proc/590.48.01-rtx3090/information"));
  nvidia("0000:06:00.0", capture("nvidia-proc/352.63-titan-x/information"));
  ASSERT_THAT(gpus(), ElementsAre("0000:01:00.0 GPU-eaf23aa1-4d3d-596c-da66-b86b0e5db584 nvidia0=195:0",
                                  "0000:06:00.0 GPU-465c200a-55e4-f8cd-421f-dba04acf20bf"));
  const Node found = node();
  EXPECT_EQ(found.gpus[0].model, "NVIDIA GeForce RTX 3090");
  EXPECT_EQ(found.gpus[0].problem, "");
  EXPECT_EQ(found.gpus[1].model, "GeForce GTX TITAN X");
  EXPECT_THAT(found.gpus[1].problem, HasSubstr("gives no device minor"));
}

TEST_F(Captures, CharacterMajors) {
  for (const auto& [file, name, expected] : {std::tuple{"no-gpu", "drm", 226U},
                                             {"no-gpu", "nvidia-caps", 0U},
                                             {"no-gpu", "loop", 0U},
                                             {"nvidia-frontend", "nvidia-caps", 235U},
                                             {"nvidia-frontend", "nvidia-uvm", 510U},
                                             {"nvidia-frontend", "nvidia", 0U},
                                             {"nvidia-nvidiactl-imex", "nvidia", 195U},
                                             {"nvidia-nvidiactl-imex", "nvidia-caps", 244U},
                                             {"nvidia-nvidiactl-imex", "nvidia-uvm", 0U}}) {
    EXPECT_EQ(character_major(capture(text("proc-devices/{}.txt", file)), name).value_or(0), expected)
        << file << " " << name;
  }
}

}  // namespace
}  // namespace gpufence::testing
