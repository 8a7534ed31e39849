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
  const LeaseFile lease =
      must(decode_lease_file(1, 1000,
                             R"({"schema":1,"pid":41,"scope":"slurm 7","command":"python train.py",)"
                             R"("since_ms":5000,"gpus":["0000:07:00.0/1/0"],"keeper":43})"
                             "\ncgroup2\n"));
  EXPECT_EQ(std::tuple(lease.hold.leader.pid, lease.scope, lease.hold.since, lease.keeper, lease.hold.fence),
            std::tuple(41, "slurm 7", 5, 43, "cgroup2"));
  EXPECT_THAT(lease.hold.gpus, ElementsAre("0000:07:00.0/1/0"));

  const std::string stored = R"({"schema":1,"pid":41,"scope":"","command":"true","since_ms":5000,"count":2,)"
                             R"("pools":[["a","b"]],"by_name":true,"round":3,"repeat":true,"arrival":9})"
                             "\n";
  const Ticket ticket = must(decode_ticket_file(1, 1000, stored)).ticket;
  EXPECT_EQ(std::tuple(ticket.lease.leader.pid, ticket.lease.since, ticket.need.count, ticket.need.by_name),
            std::tuple(41, 5, 2, true));
  EXPECT_THAT(ticket.need.pools, ElementsAre(ElementsAre("a", "b")));
  EXPECT_EQ(std::tuple(ticket.turn.round, ticket.turn.is_repeat, ticket.turn.arrival),
            std::tuple(3, true, 9));
}

TEST(LeaseRecords, BelieveACgroupOnlyFromRoot) {
  const std::string content = encode_lease_file({{.gpus = {"a"}, .name = "sweep", .until = 9}}) +
                              encode_fence("cgroup1", {CgroupVersion::v1, "/gpufence-0-1"});
  const Hold roots = must(decode_lease_file(0x2000000012345678, 0, content)).hold;
  EXPECT_EQ(std::tuple(roots.id, roots.name, roots.until), std::tuple("12345678", "sweep", 9));
  EXPECT_EQ(roots.cgroup, (Cgroup{CgroupVersion::v1, "/gpufence-0-1"}));
  EXPECT_EQ(must(decode_lease_file(1, 1000, content)).hold.cgroup.path, "");
}

TEST(LeaseLocks, StayWhereTheFirstReleasePutThem) {
  EXPECT_EQ(gpu_byte("", "0000:07:00.0"), LockByte{0x539302275054ba9});
  EXPECT_EQ(lease_byte(1), LockByte{0x1aeb05c101238717});
  EXPECT_EQ(ticket_byte(1), LockByte{0x19013af1cec792aa});
}

}  // namespace
}  // namespace gpufence::testing
