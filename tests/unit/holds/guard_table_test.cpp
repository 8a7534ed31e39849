#include "holds/guard_table.h"

#include <endian.h>

#include "support/random_nodes.h"
#include "support/site.h"

namespace gpufence::testing {
namespace {

// What the kernel's longest-prefix map gives for a user and a device.
std::optional<uint32_t> look_up(const GuardTable& table, DeviceNumber device, uid_t uid,
                                GuardKey::Kind kind = GuardKey::user) {
  const GuardKey wanted{0, htobe32(device.major_number), htobe32(device.minor_number), htobe32(kind),
                        htobe64(uid)};
  const auto bit = [](const GuardKey& key, uint32_t at) {
    return reinterpret_cast<const unsigned char*>(&key)[4 + at / 8] >> (7 - at % 8) & 1;
  };
  std::optional<uint32_t> longest;
  for (const auto& [key, value] : table.entries) {
    uint32_t same = 0;
    while (same < key.bits && bit(key, same) == bit(wanted, same)) ++same;
    if (same == key.bits) longest = value;
  }
  return longest;
}

// The indices of those of four_gpus() that the user can open, such as "023".
std::string open_to(uid_t uid, const std::vector<Hold>& holds, const Config& config = {},
                    const Observed& observed = {}) {
  const GuardTable table = make_guard_table(four_gpus(), config, holds, observed, false);
  std::string open;
  for (unsigned i = 0; i < 4; ++i) {
    if (look_up(table, {kNvidiaMajor, i + 4}, uid) != 0U) open += std::to_string(i);
  }
  return open;
}

Hold hold_of(uid_t uid, const char* gpu, SaidBy speaker = SaidBy::service) {
  return {.uid = uid, .gpus = {gpu}, .said_by = speaker};
}

TEST(GuardTable, ClosesAHeldGpuToAllButItsHolders) {
  const std::vector<Hold> holds{hold_of(1, "gpu0"), hold_of(2, "gpu0"), hold_of(2, "gpu1"),
                                hold_of(3, "gpu2", SaidBy::user)};
  EXPECT_EQ(open_to(1, holds), "023");
  EXPECT_EQ(open_to(4, holds), "23");
  EXPECT_EQ(open_to(2, holds, {.guard = Guard::all}), "01");
  EXPECT_EQ(open_to(3, holds, {.guard = Guard::all}), "") << "a user's own word opens nothing";
  EXPECT_EQ(open_to(4, holds, {.guard = Guard::off}), "0123");
  EXPECT_EQ(open_to(4, holds, {.mode = Mode::report}), "0123");
  EXPECT_EQ(open_to(4, holds, {}, {.why_no_guard = "a reason"}), "0123");
}

TEST(GuardTable, LetsASchedulersHoldWin) {
  const std::vector<Hold> holds{hold_of(1, "gpu0"), hold_of(2, "gpu0", SaidBy::scheduler)};
  EXPECT_EQ(open_to(1, holds), "123");
  EXPECT_EQ(open_to(2, holds), "0123");
}

TEST(GuardTable, CoversExactlyARangeOfUids) {
  check_property([] {
    const uid_t first = 1 + below(1 << 30);
    const uid_t last = first + below(below(2) == 0 ? 5 : 1 << 20);
    const Observed observed{.passes = {{Pass::Kind::subordinates, "", first, last, 7}}};
    const GuardTable table = make_guard_table(four_gpus(), {}, {hold_of(7, "gpu0")}, observed, true);
    for (const uid_t uid : {first - 1, first, first + below(last - first + 1), last, last + 1})
      RC_ASSERT((look_up(table, {}, uid, GuardKey::subordinate) == 7U) == (uid >= first && uid <= last));
  });
}

TEST(GuardTable, NeverClosesADeviceThatIsNoGpus) {
  check_property([] {
    const Node node = random_node();
    const GuardTable table = make_guard_table(node, {.guard = Guard::all}, {}, {}, true);
    std::vector<DeviceNumber> others{{1, 3}, {kNvidiaMajor, 254}, {kNvidiaMajor, 255}, {kMigMajor, 1}};
    for (const DeviceNode& display : node.displays) others.push_back(display.number);
    for (const DeviceNumber& device : others) RC_ASSERT(!look_up(table, device, 5));
    for (const GpuRef& gpu : node.whole_gpus()) {
      for (const DeviceNode& device : node.nodes_of(gpu)) RC_ASSERT(look_up(table, device.number, 5) == 0U);
    }
  });
}

}  // namespace
}  // namespace gpufence::testing
