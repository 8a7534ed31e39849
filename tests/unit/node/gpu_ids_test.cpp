#include "node/gpu_ids.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "support/random_nodes.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::HasSubstr;

std::vector<GpuRef> within_reach(const Node& node) {
  std::vector<GpuRef> refs;
  for (unsigned i = 0; i < node.gpus.size(); ++i) {
    if (node.gpus[i].reachable) refs.push_back({HostIndex{i}});
  }
  return refs;
}

std::string in_any_case(std::string id) {
  for (char& c : id) c = static_cast<char>(below(2) == 0 ? toupper(c) : tolower(c));
  return id;
}

// One of the ways in which people and schedulers name `ref`.
std::string random_name(const Node& node, const GpuRef& ref) {
  const Gpu& gpu = node[ref.gpu];
  const std::string uuid = ref.mig ? gpu.mig[*ref.mig].uuid : gpu.uuid;
  std::vector<std::string> names;
  if (!uuid.empty()) names = {uuid, in_any_case(uuid.substr(0, 12 + below(28)))};
  if (ref.mig) {
    const MigInstance& instance = gpu.mig[*ref.mig];
    names.push_back(text("MIG-{}/{}/{}", gpu.id(), instance.gpu_instance, instance.compute_instance));
    names.push_back(instance.nodes.back().path);
  } else {
    names.insert(names.end(), {gpu.pci, in_any_case("0000" + gpu.pci), gpu.pci.substr(5),
                               gpu.nodes[below(gpu.nodes.size())].path});
    const auto reachable = within_reach(node);
    const auto index = std::find(reachable.begin(), reachable.end(), ref) - reachable.begin();
    if (gpu.reachable) names.push_back(std::to_string(index));
  }
  return std::string(below(2), ' ') + names[below(names.size())];
}

std::string random_list(const Node& node, const std::vector<GpuRef>& refs) {
  std::vector<std::string> names(refs.size());
  for (size_t i = 0; i < refs.size(); ++i) names[i] = random_name(node, refs[i]);
  std::string list = refs.empty() ? in_any_case("none") : join(names, ",");
  RC_LOG() << list << '\n';
  return list;
}

TEST(GpuIds, AnyMixOfFormsNamesThoseGpusInThatOrder) {
  check_property([] {
    const Node node = random_node();
    const auto grant = random_grant(node);
    RC_ASSERT(must(parse_gpu_ids(node, random_list(node, grant))) == grant);
  });
}

TEST(GpuIds, WhatGpufencePrintsOrRecordsReadsBack) {
  check_property([] {
    const Node node = random_node();
    for (const GpuRef& ref : random_grant(node)) {
      RC_ASSERT(must(find_gpu(node, node.id_of(ref))) == ref);
      RC_ASSERT(node.at_address(node.address_of(ref)) == ref);
    }
  });
}

TEST(GpuIds, AGpuNamedTwiceInAnyFormsIsRefused) {
  check_property([] {
    const Node node = random_node();
    auto grant = random_grant(node);
    RC_PRE(!grant.empty());
    GpuRef again = grant[below(grant.size())];
    if (below(2) == 0) again.mig.reset();
    grant.insert(grant.begin() + below(grant.size() + 1), again);
    RC_ASSERT(has_text(error_of(parse_gpu_ids(node, random_list(node, grant))), "twice"));
  });
}

TEST(GpuIds, ARangeCountsOnlyTheGpusWithinReach) {
  check_property([] {
    const Node node = random_node();
    const auto reachable = within_reach(node);
    const unsigned first = below(reachable.size() + 2), last = below(reachable.size() + 2);
    const auto parsed = parse_gpu_ids(node, text("{}-{}", first, last));
    RC_ASSERT(static_cast<bool>(parsed) == (first <= last && last < reachable.size()));
    if (parsed) RC_ASSERT(*parsed == std::vector(reachable.begin() + first, reachable.begin() + last + 1));
  });
}

TEST(GpuIds, ADamagedListGivesAMessageOrGpusThatExist) {
  check_property([] {
    const Node node = random_node();
    std::string list = random_list(node, random_grant(node));
    list.replace(below(list.size()), below(4), below(2), ",-/:. 09GMx\xff"[below(13)]);
    const auto parsed = parse_gpu_ids(node, list);
    RC_ASSERT(parsed || !parsed.error().hints.empty());
    for (const GpuRef& ref : parsed ? *parsed : std::vector<GpuRef>()) {
      RC_ASSERT(value_of(ref.gpu) < node.gpus.size() && (!ref.mig || *ref.mig < node[ref.gpu].mig.size()));
    }
  });
}

TEST(GpuIds, EachMistakeHasItsOwnMessage) {
  const Node node{{{.address = "0000:07:00.0", .uuid = "GPU-ab12", .reachable = true},
                   {.address = "0000:0f:00.0", .uuid = "GPU-ab34", .reachable = true}}};
  for (const auto& [ids, message] : {std::pair{"GPU-ab", "ambiguous: it matches 2 GPUs"},
                                     {"GPU-ff", "no GPU here matches"},
                                     {"0000:08:00.0", "no GPU here matches"},
                                     {"GPU-", "is not a GPU id"},
                                     {"0,none", "is not a GPU id"},
                                     {"2", "this shell can reach GPUs 0-1"},
                                     {"-1", "not an index or a range"},
                                     {"18446744073709551616", "not an index or a range"},
                                     {"0,", "has an empty entry"},
                                     {"", "write 'none'"}}) {
    EXPECT_THAT(error_of(parse_gpu_ids(node, ids)), HasSubstr(message)) << ids;
  }
}

}  // namespace
}  // namespace gpufence::testing
