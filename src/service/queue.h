// The service's queue for leases. `policy` decides; this keeps the waiters, and tells them.
#pragma once

#include <list>

#include "holds/observed.h"
#include "holds/site.h"
#include "launch/leases/locks.h"
#include "launch/leases/tickets.h"
#include "policy/supply.h"
#include "service/caller.h"
#include "service/children.h"

namespace gpufence {

// Who, and why. Fails unless the caller is root or the owner.
Result<std::string> cancelled_by(const Hold& hold, uid_t caller, const std::string& reason);

class Queue {
 public:
  // Takes over the tickets and the leases of an earlier service.
  Queue(const Site& site, Children& children, Locks locks, size_t most_waiters);

  // Gives the caller a place, or the place or the lease that it has already, and keeps its connection.
  Result<void> join(Caller& caller, const Json& request, const Observed& observed);

  // What such a request would be granted now, if anything.
  Result<Json> foresee(uid_t uid, const Json& request, const Observed& observed) const;

  // Whether `serve` would grant anything.
  bool could_serve(const std::vector<Hold>& holds, const Observed& observed) const;
  void serve(const std::vector<Hold>& holds, const Observed& observed);
  // Lets cooperative launches have those of these GPUs that no lease has any more.
  void unlock(const Addresses& gpus) const;
  // Sends a waiter away, if `caller` may. False where none has this id.
  Result<bool> cancel(const std::string& id, uid_t caller, const std::string& reason);

  // A waiter has nothing more to say, so its descriptor is ready only once it has gone.
  std::vector<int> descriptors() const;
  void leave(int descriptor);
  std::set<pid_t> processes() const;

  bool has_news = false;  // since `serve`

 private:
  struct Waiter {
    Ticket ticket;
    Fd connection;               // none after a restart, until it asks again
    bool is_placed = true;       // in its cgroup, and in the queue's folder
    bool wants_receipt = false;  // as soon as its ticket is written, which can be long before the next look
    size_t told_place = 0;
  };
  using Waiters = std::list<Waiter>;

  Result<Waiters::iterator> add(const Caller& caller, const Json& request, const std::optional<Hold>& earlier,
                                const Observed& observed);
  void place(const Caller& caller, const Ticket& ticket);
  std::map<std::string, Addresses> decide(const std::vector<Hold>& holds, const Observed& observed,
                                          Supply* left = nullptr) const;
  bool is_passed_over(const Waiter& waiter) const;
  Result<void> grant(const Waiter& waiter, const Addresses& gpus, const Observed& observed);
  Waiters::iterator find(const std::string& id);
  void leave(Waiters::iterator waiter);
  Waiters::iterator drop(Waiters::iterator waiter, bool has_lease);

  const Site& site_;
  Children& children_;
  Locks locks_;  // the cooperative ones, so that a launch that does not ask the service gets none of its
                 // leases' GPUs
  size_t most_waiters_;
  int64_t started_ms_;
  Waiters waiters_;  // in order
  std::optional<uid_t> last_served_;
};

}  // namespace gpufence
