#include "service/requests.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include "holds/calendar.h"
#include "process/marked.h"
#include "support/site.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The caller is this process. Its tickets are there already, as after a restart, so nothing moves it.
class Requests : public OnSite {
 protected:
  void plant_ticket(uint64_t number, const Need& need, int64_t round) const {
    const uint64_t mark = kFirstOuterMark + number;
    const Hold lease{.kind = kLease,
                     .id = lease_id(mark),
                     .said_by = SaidBy::service,
                     .leader = identify_process(getpid()),
                     .mark = mark};
    must(write_ticket(site.ledger, {lease, need, {round}}));
  }

  void start() {
    queue.emplace(site, children, must(Locks::open()), 10);
    steward.emplace(site, children, *queue, "");
  }

  Fd ask(const Json& request) {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()), 0);
    Fd client(ends[0]);
    Caller caller = must(Caller::greet(Fd(ends[1])));
    must(answer(client));
    serve_request({site, children, *queue, *steward}, std::move(caller), request);
    return client;
  }
  Fd ask_for_lease(uint64_t number) { return ask({{"ask", "lease"}, {"mark", kFirstOuterMark + number}}); }

  static Result<Json> answer(const Fd& client) {
    std::string packet(kLargestPacket, '\0');
    packet.resize(std::max<ssize_t>(recv(client.get(), packet.data(), packet.size(), 0), 0));
    return parse_packet(packet);
  }

  void serve(const Observed& observed = {}) { queue->serve(must(site.ledger.list()).holds, observed); }

  const Addresses all{"gpu0", "gpu1", "gpu2", "gpu3"};
  Children children{-1};
  std::optional<Queue> queue;
  std::optional<Steward> steward;
};

TEST_F(Requests, WaitersHaveTheirPlacesBackWhateverTheOrderInWhichTheyReturn) {
  plant_ticket(1, {3, {all}}, 0);
  plant_ticket(2, {2, {all}}, 1);
  start();
  const Fd second = ask_for_lease(2);
  serve();
  EXPECT_EQ(number_at(must(answer(second)), "place"), 2);
  const Fd first = ask_for_lease(1);
  serve({.in_use = {"gpu0"}});
  EXPECT_THAT(list_at(must(answer(first)), "granted"), ElementsAre("gpu1", "gpu2", "gpu3"));
  EXPECT_THAT(held(), ElementsAre("lease-00000001"));
  EXPECT_THAT(list_at(must(answer(ask_for_lease(1))), "granted"), ElementsAre("gpu1", "gpu2", "gpu3"));
}

TEST_F(Requests, NeitherQueueGivesOutWhatTheOtherHolds) {
  plant_ticket(1, {1, {all}}, 0);
  const Locks cooperative = must(Locks::open());
  ASSERT_TRUE(must(cooperative.take(gpu_byte("", "gpu0"))));
  start();
  const Fd waiter = ask_for_lease(1);
  serve({.leased = {"gpu1"}});
  EXPECT_THAT(list_at(must(answer(waiter)), "granted"), ElementsAre("gpu2"));
  EXPECT_FALSE(must(cooperative.take(gpu_byte("", "gpu2"))));
}

TEST_F(Requests, ACancelledWaiterIsToldAndLeavesNothing) {
  plant_ticket(1, {1, {all}}, 0);
  start();
  const Fd waiter = ask_for_lease(1);
  must(answer(ask({{"ask", "cancel"}, {"id", "00000001"}})));
  EXPECT_THAT(error_of(answer(waiter)), HasSubstr("cancelled by its owner"));
  EXPECT_THAT(must(read_tickets(site.ledger)), IsEmpty());
  EXPECT_THAT(error_of(cancelled_by({.uid = 5}, 6, "")), HasSubstr("only root"));
}

TEST_F(Requests, AReservationIsCheckedAndNotTakenOnTrust) {
  start();
  const int64_t now = time(nullptr);
  const Json wish{{"ask", "reserve"}, {"gpus", {"gpu1"}}, {"since", now + 60}, {"until", now + 120}};
  must(answer(ask(wish)));
  EXPECT_EQ(answer(ask(wish)).error().code, EBUSY);
  for (const Json& change :
       {Json{{"gpus", {"../x"}}}, Json{{"gpus", 7}}, Json{{"until", now}}, Json{{"until", INT64_MAX}}}) {
    Json bad = wish;
    bad["gpus"] = {"gpu2"};
    bad.update(change);
    EXPECT_FALSE(answer(ask(bad))) << one_line(change);
  }
  EXPECT_EQ(must(read_calendar(kReservation, site.lasting)).holds.size(), 1U);
}

TEST_F(Requests, ALeaseThatCanNeverBeMetIsRefusedAtOnce) {
  start();
  for (const Need& need :
       {Need{5, {all}}, Need{0, {all}}, Need{1, {}}, Need{2, {{"gpu0", "gpu0"}}}, Need{1, {{"gpu9"}}}}) {
    Json request = encode_need(need);
    request.update({{"ask", "lease"}, {"mark", kFirstOuterMark}});
    EXPECT_THAT(error_of(answer(ask(request))),
                ::testing::ContainsRegex("never be met|no GPU|no longer exists"))
        << one_line(request);
  }
  EXPECT_THAT(queue->descriptors(), IsEmpty());
}

}  // namespace
}  // namespace gpufence::testing
