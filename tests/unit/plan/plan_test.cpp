#include "plan/plan.h"

#include <algorithm>

#include "support/random_nodes.h"

namespace gpufence::testing {
namespace {

bool lies_in(const std::vector<DeviceRange>& ranges, DeviceNumber number) {
  return std::any_of(ranges.begin(), ranges.end(), [&](const DeviceRange& range) {
    return range.major_number == number.major_number && range.first <= number.minor_number &&
           number.minor_number <= range.last;
  });
}

bool names(const std::vector<DeviceNode>& nodes, const std::string& path) {
  return std::any_of(nodes.begin(), nodes.end(), [&](const DeviceNode& node) { return node.path == path; });
}

TEST(Plan, ClosesEveryNodeOfEveryOtherGpuAndNothingElse) {
  check_property([] {
    const Node node = random_node();
    const auto grant = random_grant(node);
    const Plan plan = make_plan(node, grant);
    for (const auto& [device, open] : expectations(node, grant)) {
      RC_LOG() << device.path << (open ? " open\n" : " closed\n");
      RC_ASSERT(plan.closes(device.number) == !open);
      RC_ASSERT(lies_in(plan.closed_nearby, device.number) == !open);
      RC_ASSERT(names(plan.closed_nodes, device.path) == !open);
      RC_ASSERT(open || !names(plan.needed_nodes, device.path));
    }
  });
}

TEST(Plan, ClosesAGpuThatAppearsLater) {
  check_property([] {
    Node node = random_node();
    RC_PRE(!node.gpus.empty());
    const Gpu later = node.gpus.back();
    node.gpus.pop_back();
    const Plan plan = make_plan(node, random_grant(node));
    for (const DeviceNode& device : later.nodes) RC_ASSERT(plan.closes(device.number));
    for (const MigInstance& instance : later.mig) RC_ASSERT(plan.closes(instance.nodes.back().number));
  });
}

TEST(Plan, RangesAreSortedAndApartAndTheNearbyOnesLieWithin) {
  check_property([] {
    const Node node = random_node();
    const Plan plan = make_plan(node, random_grant(node));
    std::pair<uint32_t, uint32_t> previous;
    for (const DeviceRange& range : plan.closed) {
      RC_ASSERT(range.first <= range.last && previous < std::pair(range.major_number, range.first));
      previous = {range.major_number, range.last};
    }
    for (const DeviceRange& range : plan.closed_nearby) {
      for (uint32_t number = range.first; number <= range.last; ++number) {
        RC_ASSERT(plan.closes({range.major_number, number}));
      }
    }
  });
}

TEST(Plan, TheFingerprintDependsOnWhatIsClosedAndNotOnTheOrderOfTheGrant) {
  check_property([] {
    const Node node = random_node();
    const auto grant = random_grant(node);
    const Plan plan = make_plan(node, grant);
    RC_ASSERT(plan.fingerprint() == make_plan(node, {grant.rbegin(), grant.rend()}).fingerprint());
    const Plan other = make_plan(node, random_grant(node));
    RC_ASSERT((plan.fingerprint() == other.fingerprint()) == (plan.closed == other.closed));
  });
}

TEST(Plan, AWholeGpuIncludesTheInstancesMadeOnItLater) {
  Node node{.mig_major = kMigMajor};
  node.gpus.push_back({.nodes = {{"/dev/nvidia1", {195, 1}}}, .nvidia_minor = NvidiaMinor{1}});
  const Plan plan = make_plan(node, {{HostIndex{0}}});
  for (const uint32_t own : {138, 272}) EXPECT_FALSE(plan.closes({kMigMajor, own})) << own;
  for (const uint32_t other : {137, 273}) EXPECT_TRUE(plan.closes({kMigMajor, other})) << other;
}

}  // namespace
}  // namespace gpufence::testing
