#include "service/server.h"

#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "base/clock.h"
#include "base/json.h"

namespace gpufence {
namespace {

// The limits. All but the last are per user, so that nobody can use up what others need.
constexpr int64_t kTimeToAskMs = 5000;
constexpr size_t kConnectionsPerUser = 1024;
constexpr size_t kChildrenPerUser = 4;
constexpr int64_t kMsPerRequest = 1;
constexpr int64_t kBurstOfRequests = 2000;
constexpr int kAcceptsPerTurn = 64;

struct Connection {
  Caller caller;
  int64_t deadline;
  bool has_asked = false;
  Json request;       // once it has been read
  uint64_t look = 0;  // the monitor's, that it waits for
};

struct User {
  std::list<Connection> connections;  // oldest first
  // Runs ahead of the clock as requests are served, and stops them when it is too far ahead.
  int64_t next_start = 0;
};

class Server {
 public:
  Server(const Service& service, const Fd& listener, Fd signals, size_t most_connections)
      : service_(service),
        listener_(listener),
        signals_(std::move(signals)),
        most_connections_(most_connections) {}

  // False once it has been told to stop.
  Result<bool> turn() {
    int64_t wake = INT64_MAX;
    const int64_t now = monotonic_ms();
    for (auto& [uid, user] : users_) wake = std::min(wake, serve_one(uid, user, now));
    std::erase_if(users_, [&](const auto& entry) {
      return entry.second.connections.empty() && entry.second.next_start <= now;
    });
    return wait_for_events(std::min(wake, service_.steward.work(now)));
  }

 private:
  // Users take turns. Returns when this one must be looked at again.
  int64_t serve_one(uid_t uid, User& user, int64_t now) {
    user.connections.remove_if([&](const Connection& c) { return !c.has_asked && c.deadline <= now; });
    Steward& steward = service_.steward;
    const auto is_due = [&](const Connection& c) { return c.has_asked && c.look <= steward.looks_done(); };
    const auto next = std::find_if(user.connections.begin(), user.connections.end(), is_due);
    if (next == user.connections.end() || service_.children.count(uid) >= kChildrenPerUser ||
        !steward.knows_settings())
      return INT64_MAX;
    if (user.next_start > now + kBurstOfRequests * kMsPerRequest) return now + kMsPerRequest;
    user.next_start = std::max(user.next_start, now) + kMsPerRequest;
    Result<Json> request = next->look != 0 ? next->request : next->caller.read_request();
    if (request && next->look == 0 && needs_look(service_.site, *request)) {
      next->look =
          steward.ask_for_look(text_at(*request, "ask") == "look" ? Occasion::asked : Occasion::grant);
      next->request = request.take();
      return now;
    }
    if (!request) send_error(next->caller.connection(), request.error());
    if (request) serve_request(service_, std::move(next->caller), *request);
    user.connections.erase(next);
    return now;
  }

  Result<bool> wait_for_events(int64_t wake) {
    std::vector<pollfd> watched = service_.steward.endings.descriptors();
    const size_t endings = watched.size();
    for (const int descriptor : service_.queue.descriptors()) watched.push_back({descriptor, POLLIN, 0});
    const size_t waiters = watched.size();
    std::vector<Connection*> silent;
    for (auto& [uid, user] : users_) {
      for (Connection& connection : user.connections) {
        if (connection.has_asked) continue;
        watched.push_back({connection.caller.connection(), POLLIN, 0});
        silent.push_back(&connection);
      }
    }
    watched.insert(watched.end(), {{signals_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}});
    if (poll(watched.data(), watched.size(), static_cast<int>(std::max<int64_t>(0, wake - monotonic_ms()))) <
            0 &&
        errno != EINTR)
      return fail_errno("cannot wait for callers");

    for (size_t i = 0; i < waiters + silent.size(); ++i) {
      if (watched[i].revents == 0) continue;
      if (i < endings) {
        service_.steward.endings.forget(watched[i].fd);
        service_.queue.has_news = true;
      } else if (i < waiters) {
        service_.queue.leave(watched[i].fd);
      } else {
        silent[i - waiters]->has_asked = watched[i].revents == POLLIN;
        silent[i - waiters]->deadline = 0;  // if not, it hung up
      }
    }
    if (watched.back().revents != 0) accept_callers();
    return watched[watched.size() - 2].revents == 0 || read_signals();
  }

  void accept_callers() {
    size_t total = 0;
    for (const auto& [uid, user] : users_) total += user.connections.size();
    for (int i = 0; i < kAcceptsPerTurn; ++i) {
      Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!connection) return;
      Result<Caller> caller = Caller::greet(std::move(connection));
      if (!caller) continue;
      User& user = users_[caller->uid()];
      user.connections.push_back({caller.take(), monotonic_ms() + kTimeToAskMs});
      if (++total <= most_connections_ && user.connections.size() <= kConnectionsPerUser) continue;
      // Whoever has the most loses their oldest. A real client asks again.
      std::max_element(users_.begin(), users_.end(), [](const auto& a, const auto& b) {
        return a.second.connections.size() < b.second.connections.size();
      })->second.connections.pop_front();
      --total;
    }
  }

  bool read_signals() {
    signalfd_siginfo signal{};
    while (read(signals_.get(), &signal, sizeof signal) > 0) {
      if (signal.ssi_signo != SIGCHLD) return false;
    }
    service_.children.reap();
    return true;
  }

  const Service& service_;
  const Fd& listener_;
  Fd signals_;
  size_t most_connections_;
  std::map<uid_t, User> users_;
};

}  // namespace

Result<void> run_server(const Service& service, const Fd& listener, size_t most_connections,
                        const std::function<void()>& on_ready) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT}) sigaddset(&signals, number);
  signal(SIGCHLD, SIG_DFL);
  signal(SIGALRM, SIG_DFL);
  Fd signal_fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signal_fd || sigprocmask(SIG_SETMASK, &signals, nullptr) != 0)
    return fail_errno("cannot watch for signals");
  Server server(service, listener, std::move(signal_fd), most_connections);
  for (bool has_told = false; TRY(server.turn());) {
    if (service.steward.looks_done() > 0 && !std::exchange(has_told, true)) on_ready();
  }
  return {};
}

}  // namespace gpufence
