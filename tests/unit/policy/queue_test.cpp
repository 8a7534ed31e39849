#include "policy/queue.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "launch/leases/locks.h"
#include "launch/leases/records.h"
#include "support/random_nodes.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;

TEST(Queue, KeepsARequestToOneKindOfGpuWhereItCan) {
  Node node;
  for (const Runtime runtime : {Runtime::level_zero, Runtime::rocm, Runtime::cuda, Runtime::rocm})
    node.gpus.push_back({.runtime = runtime, .address = std::to_string(node.gpus.size())});
  EXPECT_THAT(need_for_any(node, node.whole_gpus(), 1).pools, ElementsAre(ElementsAre("2")));
  EXPECT_THAT(need_for_any(node, node.whole_gpus(), 2).pools, ElementsAre(ElementsAre("1", "3")));
  EXPECT_THAT(need_for_any(node, node.whole_gpus(), 3).pools, ElementsAre(ElementsAre("0", "1", "2", "3")));
}

// One GPU. Users join at random, and each time that it comes free the head of the queue is served.
TEST(Queue, ServesEveryWaitingUserBeforeAnyOtherIsServedThreeTimes) {
  check_property([] {
    constexpr uid_t kUsers = 4;
    std::vector<Queued> queue;
    std::optional<uid_t> last_served;
    std::map<std::pair<uid_t, uid_t>, int> served_meanwhile;  // by who waits, and who was served
    for (int64_t now = 0; now < 300; ++now) {
      if (queue.empty() || below(2) == 0) {
        const uid_t uid = below(kUsers);
        queue.push_back({uid, next_turn(queue, uid, last_served, false, now)});
        std::stable_sort(queue.begin(), queue.end(),
                         [](const auto& a, const auto& b) { return a.turn < b.turn; });
        continue;
      }
      last_served = queue.front().uid;
      queue.erase(queue.begin());
      for (uid_t other = 0; other < kUsers; ++other) {
        served_meanwhile[{*last_served, other}] = 0;
        const auto is_theirs = [&](const Queued& q) { return q.uid == other; };
        if (other != last_served && std::any_of(queue.begin(), queue.end(), is_theirs))
          RC_ASSERT((++served_meanwhile[{other, *last_served}]) < 3);
      }
    }
  });
}

// Records outlive an upgrade, so these texts must always read.
TEST(LeaseRecords, ReadsTheFirstFormat) {
  const Record lease = must(decode_record(
      {RecordKind::lease, 1}, R"({"schema":1,"pid":41,"scope":"slurm 7","command":"python train.py",)"
                              R"("since_ms":5000,"gpus":["0000:07:00.0/1/0"],"keeper":43})"
                              "\ncgroup2\n"));
  EXPECT_EQ(std::tuple(lease.pid, lease.scope, lease.since_ms, lease.keeper, lease.fence),
            std::tuple(41, "slurm 7", 5000, 43, "cgroup2"));
  EXPECT_THAT(lease.gpus, ElementsAre("0000:07:00.0/1/0"));

  const std::string stored = R"({"schema":1,"pid":41,"scope":"","command":"true","since_ms":5000,"count":2,)"
                             R"("pools":[["a","b"]],"by_name":true,"round":3,"repeat":true,"arrival":9})"
                             "\n";
  EXPECT_EQ(encode_record(must(decode_record({RecordKind::ticket, 1}, stored))),
            R"({"schema":1,"pid":41,"scope":"","since_ms":5000,"count":2,"pools":[["a","b"]],"by_name":true,)"
            R"("command_words":0,"round":3,"repeat":true,"arrival":9})"
            "\n");
}

TEST(LeaseLocks, StayWhereTheFirstReleasePutThem) {
  EXPECT_EQ(gpu_byte("", "0000:07:00.0"), LockByte{0x539302275054ba9});
  EXPECT_EQ(lease_byte(1), LockByte{0x1aeb05c101238717});
  EXPECT_EQ(ticket_byte(1), LockByte{0x19013af1cec792aa});
}

}  // namespace
}  // namespace gpufence::testing
