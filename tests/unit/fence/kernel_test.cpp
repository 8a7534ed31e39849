// The cgroup fences in the running kernel, each in a cgroup that the test makes and removes.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/device_list.h"
#include "fence/device_program.h"
#include "node/discover.h"
#include "process/process.h"
#include "support/random_nodes.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using Step = std::function<Result<void>(int cgroup)>;
using Question = std::function<Result<std::string>()>;

// Whether the kernel lets the caller open that character device. Makes a node in the working folder.
Result<bool> opens(DeviceNumber number, int mode) {
  unlink("node");
  if (mknod("node", S_IFCHR | 0600, makedev(number.major_number, number.minor_number)) != 0) {
    return fail_errno("cannot make the node {}:{}", number.major_number, number.minor_number);
  }
  const Result<Fd> opened = open_file("node", mode | O_NONBLOCK | O_NOCTTY);
  if (!opened && opened.error().code == EACCES) return opened.error();
  return opened || opened.error().code != EPERM;
}

// A line for each device on which the kernel disagrees, for reading or for writing.
Result<std::string> disagreements(const std::vector<Expectation>& expected) {
  std::string found;
  for (const auto& [device, open] : expected) {
    if (TRY(opens(device.number, O_RDONLY)) == open && TRY(opens(device.number, O_WRONLY)) == open) continue;
    found += text("{} ({}:{}) should be {}\n", device.path, device.number.major_number,
                  device.number.minor_number, open ? "open" : "closed");
  }
  return found;
}

// The plan's own verdicts on both sides of each end of each of `ranges`.
void add_edges(const std::vector<DeviceRange>& ranges, const Plan& plan, std::vector<Expectation>& expected) {
  for (const DeviceRange& range : ranges) {
    for (const uint32_t edge : {range.first - 1, range.first, range.last, range.last + 1}) {
      const DeviceNumber number{range.major_number, edge};
      if (edge <= kLastMinor) expected.push_back({{"an edge", number}, !plan.closes(number)});
    }
  }
}

template <CgroupVersion Version>
class InCgroup : public ::testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "needs root";
    const auto path = must(cgroups_of(0)).in(Version);
    Result<Fd> opened =
        path ? open_cgroup({Version, *path}) : fail("this machine has no such cgroup version");
    if (!opened) GTEST_SKIP() << opened.error().message;
    parent_ = opened.take();
  }

  // Asks a child process that is in a new cgroup, on which `prepare` has run, and in a private tmpfs.
  std::string ask(const Step& prepare, const Question& question) const {
    const std::string name(base_name(scratch_.root()));
    if (mkdirat(parent_.get(), name.c_str(), 0700) != 0) return fail_errno("cannot make a cgroup").message;
    const auto in_child = [&]() -> Result<std::string> {
      const char* folder = scratch_.root().c_str();
      const auto path = TRY(cgroups_of(0)).in(Version);
      const Fd cgroup = TRY(open_directory(name, TRY(open_cgroup({Version, *path})).get()));
      if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
          mount("tmpfs", folder, "tmpfs", 0, nullptr) != 0 || chdir(folder) != 0) {
        return fail_errno("cannot mount a private tmpfs");
      }
      TRY(prepare(cgroup.get()));
      TRY(write_existing("cgroup.procs", "0", cgroup.get()));
      return question();
    };
    const Result<std::string> answer = ask_child(in_child, 120'000);
    const int64_t deadline = monotonic_ms() + 60'000;
    while (unlinkat(parent_.get(), name.c_str(), AT_REMOVEDIR) != 0) {
      if (monotonic_ms() > deadline) return fail_errno("cannot remove the cgroup").message;
      usleep(1000);
    }
    return answer ? *answer : answer.error().describe();
  }

  // Every device opens before `fence` runs on the caller's cgroup, and afterwards just those expected to.
  std::string verdicts(const Step& prepare, const Step& fence,
                       const std::vector<Expectation>& expected) const {
    Fd own;
    const auto keep = [&](int cgroup) {
      own.reset(dup(cgroup));
      return prepare(cgroup);
    };
    return ask(keep, [&]() -> Result<std::string> {
      std::vector<Expectation> all_open = expected;
      for (Expectation& expectation : all_open) expectation.open = true;
      if (const std::string closed = TRY(disagreements(all_open)); !closed.empty())
        return "unfenced: " + closed;
      TRY(fence(own.get()));
      return disagreements(expected);
    });
  }

 private:
  Fd parent_;
  Tree scratch_;
};

Result<void> as_inherited(int /*cgroup*/) {
  return {};
}

using DeviceProgram = InCgroup<CgroupVersion::v2>;
using DeviceList = InCgroup<CgroupVersion::v1>;

TEST_F(DeviceProgram, TheKernelsVerdictsAreThePlans) {
  check_property([&] {
    const Node node = random_node();
    const auto grant = random_grant(node);
    const Plan plan = make_plan(node, grant);
    auto expected = expectations(node, grant);
    add_edges(plan.closed, plan, expected);
    const auto fence = [&](int cgroup) { return attach_device_program(cgroup, plan); };
    RC_ASSERT(verdicts(as_inherited, fence, expected) == std::string());
  });
}

TEST_F(DeviceProgram, ASecondPlanOnlyNarrows) {
  check_property([&] {
    const Node node = random_node();
    const auto first = random_grant(node), second = random_grant(node);
    auto expected = expectations(node, first);
    const auto by_second = expectations(node, second);
    for (size_t i = 0; i < expected.size(); ++i) expected[i].open = expected[i].open && by_second[i].open;
    const auto fence = [&](int cgroup) -> Result<void> {
      TRY(attach_device_program(cgroup, make_plan(node, first)));
      return attach_device_program(cgroup, make_plan(node, second));
    };
    RC_ASSERT(verdicts(as_inherited, fence, expected) == std::string());
  });
}

// The driver refuses `properties` with the cgroup's EPERM, and so does a link to a closed device.
TEST_F(DeviceProgram, AnAmdPartitionKeepsItsIdWhenTheFenceHidesItsSibling) {
  const std::string kfd = "sys/class/kfd/kfd/topology/nodes/";
  const Tree tree{{kfd + "1/properties", "location_id 2560\ndrm_render_minor 128\nunique_id 7\n"},
                  {"sys/bus/pci/devices/0000:0a:00.0/current_compute_partition", "DPX\n"}};
  tree.link(kfd + "2/properties", "/proc/self/cwd/node");
  tree.link("sys/class/drm/renderD129", "../../devices/platform/amdgpu_xcp_0/drm/renderD129");
  const auto fence = [](int cgroup) { return attach_device_program(cgroup, make_plan({}, {})); };
  const auto inventory = [&]() -> Result<std::string> {
    TRY(opens({kDrmMajor, 129}, O_RDONLY));
    const Node node = TRY(read_inventory(tree.root()));
    return join(node.ids_of(node.whole_gpus()), ",");
  };
  EXPECT_EQ(ask(fence, inventory), "0000:0a:00.0");
}

TEST_F(DeviceList, TheKernelsVerdictsAreThePlansWithAndWithoutAnAllowList) {
  check_property([&] {
    const Node node = random_node();
    const auto grant = random_grant(node);
    const Plan plan = make_plan(node, grant);
    const std::vector<std::vector<std::string>> allow_lists{
        {}, {"c *:* rwm"}, {"c *:* m", "c 1:3 rw", "c 120:* rw", "c 121:3 rw", "c 195:* rwm", "c 226:* rw"}};
    const auto& allowed = allow_lists[below(allow_lists.size())];
    auto expected = expectations(node, grant);
    if (!allowed.empty()) add_edges(plan.closed, plan, expected);
    const auto prepare = [&](int cgroup) -> Result<void> {
      if (allowed.empty()) return {};
      TRY(write_existing("devices.deny", "a", cgroup));
      for (const std::string& entry : allowed) TRY(write_existing("devices.allow", entry, cgroup));
      return {};
    };
    const auto fence = [&](int cgroup) { return write_device_rules(cgroup, plan); };
    RC_ASSERT(verdicts(prepare, fence, expected) == std::string());
  });
}

TEST(DeviceRules, ALineThatIsNoRuleIsAnError) {
  EXPECT_THAT(error_of(rules_for("c 195\n", make_plan({}, {}))), ::testing::HasSubstr("not a rule: 'c 195'"));
}

}  // namespace
}  // namespace gpufence::testing
