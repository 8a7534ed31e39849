#include "service/server.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <list>
#include <map>

#include "base/subprocess.h"
#include "formats/last_good_config.h"
#include "service/listener.h"
#include "service/worker.h"

namespace gpufence {
namespace {

// The limits. All but the last two are per user, so that nobody can use up what others need.
constexpr int64_t kTimeToAskMs = 5000;
constexpr unsigned kTimeToServeS = 10;
constexpr size_t kConnectionsPerUser = 1024;
constexpr size_t kWorkersPerUser = 4;
constexpr int64_t kMsPerRequest = 2;
constexpr int64_t kBurstOfRequests = 1000;
constexpr size_t kMostConnections = 8192;
constexpr int kAcceptsPerTurn = 64;

constexpr int64_t kTidyEveryMs = 5000;

struct Connection {
  Caller caller;
  int64_t deadline;
  bool has_asked = false;
};

struct User {
  std::list<Connection> connections;  // oldest first
  size_t workers = 0;
  // Runs ahead of the clock as requests are served, and stops them when it is too far ahead.
  int64_t next_start = 0;
};

// Runs `work` in a child, which the kernel ends if it takes too long.
template <typename Work>
pid_t start_child(const Work& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(kTimeToServeS);
  try {
    _exit(work());
  } catch (...) {
    _exit(EXIT_FAILURE);
  }
}

class Server {
 public:
  Server(Fd listener, Fd signals, size_t most_connections)
      : listener_(std::move(listener)), signals_(std::move(signals)), most_connections_(most_connections) {}

  Result<void> run() {
    while (!stopping_) {
      TRY(wait_for_events());
      const int64_t now = monotonic_ms();
      for (auto& [uid, user] : users_) start_workers(uid, user, now);
      std::erase_if(users_, [&](const auto& entry) {
        return entry.second.connections.empty() && entry.second.workers == 0 &&
               entry.second.next_start <= now;
      });
      if (next_tidy_ && *next_tidy_ <= now) {
        next_tidy_.reset();
        tidier_ = start_child([] {
          load_last_good_config();  // notes the settings for HTCondor's wrapper, which is not root
          return remove_finished_holds() ? 1 : 0;
        });
      }
    }
    return {};
  }

 private:
  Result<void> wait_for_events() {
    const int64_t now = monotonic_ms();
    int64_t wake = next_tidy_.value_or(INT64_MAX);
    std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
    std::vector<Connection*> silent;
    for (auto& [uid, user] : users_) {
      user.connections.remove_if([&](const Connection& c) { return !c.has_asked && c.deadline <= now; });
      for (Connection& connection : user.connections) {
        if (connection.has_asked && user.workers < kWorkersPerUser) wake = now + kMsPerRequest;
        if (connection.has_asked) continue;
        wake = std::min(wake, connection.deadline);
        watched.push_back({connection.caller.connection(), POLLIN, 0});
        silent.push_back(&connection);
      }
    }
    const int timeout = wake == INT64_MAX ? -1 : static_cast<int>(std::max<int64_t>(0, wake - now));
    if (poll(watched.data(), watched.size(), timeout) < 0 && errno != EINTR)
      return fail_errno("cannot wait for callers");
    for (size_t i = 0; i < silent.size(); ++i) {
      silent[i]->has_asked = watched[i + 2].revents == POLLIN;
      if (watched[i + 2].revents != 0 && !silent[i]->has_asked) silent[i]->deadline = 0;  // it hung up
    }
    if (watched[1].revents != 0) read_signals();
    if (watched[0].revents != 0) accept_callers();
    return {};
  }

  void accept_callers() {
    if (!next_tidy_) next_tidy_ = monotonic_ms() + kTidyEveryMs;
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

  void start_workers(uid_t uid, User& user, int64_t now) {
    for (auto connection = user.connections.begin(); connection != user.connections.end();) {
      if (user.workers >= kWorkersPerUser || user.next_start > now + kBurstOfRequests * kMsPerRequest) return;
      if (!connection->has_asked) {
        ++connection;
        continue;
      }
      const pid_t worker = start_child([&] {
        listener_.reset();
        connection->caller.reply(serve_request(connection->caller));
        return 0;
      });
      if (worker > 0) {
        workers_[worker] = uid;
        ++user.workers;
      }
      user.next_start = std::max(user.next_start, now) + kMsPerRequest;
      connection = user.connections.erase(connection);
    }
  }

  void read_signals() {
    signalfd_siginfo signal{};
    while (read(signals_.get(), &signal, sizeof signal) > 0)
      stopping_ = stopping_ || signal.ssi_signo != SIGCHLD;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto worker = workers_.extract(child)) --users_[worker.mapped()].workers;
      const bool nothing_is_held = child == tidier_ && status == 0;
      if (!nothing_is_held && !next_tidy_) next_tidy_ = monotonic_ms() + kTidyEveryMs;
    }
  }

  Fd listener_;
  Fd signals_;
  size_t most_connections_;
  std::map<uid_t, User> users_;
  std::map<pid_t, uid_t> workers_;
  std::optional<int64_t> next_tidy_ = 0;
  pid_t tidier_ = 0;
  bool stopping_ = false;
};

// Each connection takes two descriptors, and a worker needs a few dozen more.
size_t room_for_connections() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<size_t>(limit.rlim_cur / 2, 64, kMostConnections + 32) - 32;
}

}  // namespace

Result<void> run_service() {
  if (geteuid() != 0)
    return fail("the service needs root").hint("'gpufence setup service' shows how to install it");
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT}) sigaddset(&signals, number);
  signal(SIGCHLD, SIG_DFL);
  signal(SIGALRM, SIG_DFL);
  Fd listener = TRY(open_listener());
  Fd signal_fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signal_fd || sigprocmask(SIG_SETMASK, &signals, nullptr) != 0)
    return fail_errno("cannot watch for signals");
  return Server(std::move(listener), std::move(signal_fd), room_for_connections()).run();
}

}  // namespace gpufence
