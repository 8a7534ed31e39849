#include "ray/cluster.h"

#include <sys/random.h>

#include <array>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "ray/children.h"
#include "ray/node.h"

namespace gpufence::ray {
namespace {

constexpr int64_t kReminderMs = 10'000;
constexpr int64_t kGraceMs = 25'000;  // more than a supervisor takes to stop
constexpr int64_t kLastChanceMs = 5'000;
constexpr size_t kLogLines = 40;

Result<std::string> random_token() {
  std::array<uint64_t, 4> bits{};
  if (getentropy(bits.data(), sizeof bits) != 0) return fail_errno("cannot make a token for Ray");
  return text("{:016x}{:016x}{:016x}{:016x}", bits[0], bits[1], bits[2], bits[3]);
}

struct Member {
  enum class Stage { launched, started, joined, ready };

  std::string name;
  pid_t pid = 0;
  Fd orders;
  Fd output;
  std::string unread;  // the start of a line
  Words log;
  Stage stage = Stage::launched;
  size_t gpus = 0;
  std::string choice;  // names the GPUs that it was given
};
using Stage = Member::Stage;

class Cluster {
 public:
  Cluster(const ClusterPlan& plan, const std::function<void(const Error&)>& say, std::string program,
          Children children)
      : plan_(plan), say_(say), program_(std::move(program)), children_(std::move(children)) {}

  Result<int> run() {
    Result<int> status = start_and_run();
    stop_nodes();
    if (status || culprit_ == nullptr) return status;
    Error error = status.take_error();
    error.hints.push_back(text("the log of {}{}", culprit_->name, culprit_->log.empty() ? " is empty" : ":"));
    for (const std::string& line : culprit_->log) error.hints.push_back("  " + line);
    return error;
  }

 private:
  Result<int> start_and_run() {
    say_({text("starting Ray on {}; waiting up to {} s", counted(plan_.routes.nodes.size(), "node"),
               plan_.start_limit_s)});
    members_.reserve(plan_.routes.nodes.size());
    for (const Route& route : plan_.routes.nodes) TRY(launch(route));
    send_order(members_.front());
    if (const std::optional<int> signal = TRY(await_ready())) return 128 + *signal;
    return run_command();
  }

  Result<void> launch(const Route& route) {
    Pipe orders = TRY(make_pipe());
    Pipe output = TRY(make_pipe());
    Spawn spawn{
        joined(joined(route.step, {program_, "ray"}), joined(route.choice, {"--", kSupervisorOperand})),
        {},
        orders.out.get(),
        output.in.get(),
        output.in.get(),
        true};
    spawn.variables = route.variables;
    const pid_t pid = TRY(children_.start(spawn));
    members_.push_back({route.node, pid, std::move(orders.in), std::move(output.out)});
    return {};
  }

  // A node that has gone is reported when its process is reaped.
  void send_order(const Member& member) const {
    static_cast<void>(
        write_all(member.orders.get(),
                  order_line({plan_.settings, member.name, plan_.routes.nodes.size(), address_, folder_})));
  }

  // The signal that cut the wait short, if any.
  Result<std::optional<int>> await_ready() {
    const int64_t start = monotonic_ms();
    const int64_t deadline = start + plan_.start_limit_s * 1000;
    for (int64_t reminder = start + kReminderMs; !late_nodes().empty();) {
      const int64_t now = monotonic_ms();
      if (now >= deadline) return too_late();
      if (now >= reminder) {
        say_({text("after {} s, still waiting for {}", (now - start) / 1000, names_of(late_nodes()))});
        reminder = now + kReminderMs;
      }
      const std::vector<Signal> signals = listen(std::min(deadline, reminder) - now);
      if (!signals.empty()) return std::optional(signals.front().number);
      for (const auto& [sender, event] : std::exchange(events_, {})) TRY(take(*sender, event));
      TRY(require_all_running());
    }
    return std::optional<int>();
  }

  Result<void> take(Member& sender, const Json& event) {
    const auto kind = string_in(member(event, "event"));
    const auto named = std::find_if(members_.begin(), members_.end(), [&](const Member& one) {
      return one.name == string_in(member(event, "node"));
    });
    Member& subject = named == members_.end() ? sender : *named;
    if (kind == "started") {
      sender.stage = std::max(sender.stage, Stage::started);
      sender.gpus = integer_in(member(event, "gpus")).value_or(0);
      sender.choice = string_in(member(event, "choice")).value_or("");
      folder_ = string_in(member(event, "folder")).value_or("");
    } else if (kind == "listening") {
      address_ = string_in(member(event, "address")).value_or("");
      for (size_t i = 1; i < members_.size(); ++i) send_order(members_[i]);
    } else if (kind == "joined") {
      subject.stage = std::max(subject.stage, Stage::joined);
    } else if (kind == "checked") {
      const std::optional<Error> warning = TRY(judge_check(event, subject.gpus, plan_.settings));
      subject.stage = Stage::ready;
      say_({text("{} is ready with {} ({} of {})", subject.name, counted(subject.gpus, "GPU"),
                 members_.size() - late_nodes().size(), members_.size())});
      if (warning) say_(*warning);
    } else if (kind == "failed") {
      Error error = fail("the check of the GPUs on {} could not run", subject.name);
      const std::string cause = string_in(member(event, "cause")).value_or("");
      for (const std::string_view line : lines(cause)) error.hints.emplace_back(line);
      return blame(subject, std::move(error));
    }
    return {};
  }

  Result<int> run_command() {
    const Route& route = plan_.routes.command;
    // Asked again, --gpus would wait for other GPUs than the head's.
    const Words choice = route.step.empty() ? route.choice : Words{members_.front().choice};
    Spawn spawn{joined(route.step, fenced(program_, choice, plan_.settings, folder_, plan_.command))};
    spawn.variables = route.variables;
    spawn.variables.push_back({"RAY_ADDRESS", address_});
    // A scheduler's command must live to end its step.
    spawn.signal_if_orphaned = route.step.empty() ? SIGKILL : SIGTERM;
    const pid_t command = TRY(children_.start(spawn));
    while (true) {
      for (const Signal& signal : listen(-1)) {
        if (!signal.from_terminal) children_.send(command, signal.number);
      }
      if (const std::optional<int> status = children_.status_of(command)) return *status;
      if (Result<void> running = require_all_running(); !running) {
        children_.send(command, SIGTERM);
        if (!children_.await(command, kGraceMs)) children_.send(command, SIGKILL);
        return running.take_error();
      }
    }
  }

  // Waits for anything, and sorts what the nodes have written into events and logs.
  std::vector<Signal> listen(int64_t limit_ms) {
    std::vector<pollfd> outputs;
    outputs.reserve(members_.size() + 1);
    for (const Member& member : members_) outputs.push_back({member.output.get(), POLLIN, 0});
    std::vector<Signal> signals = children_.wait(outputs, limit_ms);
    for (size_t i = 0; i < members_.size(); ++i) {
      Member& member = members_[i];
      if (outputs[i].revents != 0 && !read_more(member.output.get(), member.unread)) member.output.reset();
      for (size_t end = 0; (end = member.unread.find('\n')) != std::string::npos;
           member.unread.erase(0, end + 1)) {
        std::string line = member.unread.substr(0, end);
        if (std::optional<Json> event = parse_event(line)) {
          events_.emplace_back(&member, std::move(*event));
        } else {
          member.log.push_back(std::move(line));
          if (member.log.size() > kLogLines) member.log.erase(member.log.begin());
        }
      }
    }
    return signals;
  }

  Result<void> require_all_running() {
    for (Member& member : members_) {
      const std::optional<int> status = children_.status_of(member.pid);
      if (!status) continue;
      return blame(
          member,
          member.stage == Stage::ready
              ? fail("Ray on {} ended with status {}, so the cluster was stopped", member.name, *status)
              : fail("{} failed to join the cluster: it ended with status {}", member.name, *status));
    }
    return {};
  }

  std::vector<Member*> late_nodes() {
    std::vector<Member*> late;
    for (Member& member : members_) {
      if (member.stage != Stage::ready) late.push_back(&member);
    }
    return late;
  }

  static std::string names_of(const std::vector<Member*>& members) {
    constexpr size_t kNamed = 5;
    Words names;
    for (size_t i = 0; i < std::min(members.size(), kNamed); ++i) names.push_back(members[i]->name);
    if (members.size() > kNamed) names.push_back(counted(members.size() - kNamed, "other node"));
    return join(names, ", ");
  }

  Error too_late() {
    // Until the head listens, the others have not been asked to start.
    std::vector<Member*> late = address_.empty() ? std::vector{&members_.front()} : late_nodes();
    std::stable_sort(late.begin(), late.end(), [](Member* a, Member* b) { return a->stage < b->stage; });
    Member& first = *late.front();
    const char* cause = first.stage == Stage::launched ? "its step has not started"
                        : first.stage == Stage::started
                            ? "Ray is still starting there, or cannot reach the head"
                            : "its raylet is up, but no worker has answered";
    return blame(first, fail("{} did not join the cluster within {} s", names_of(late), plan_.start_limit_s)
                            .hint(text("{}: {}", first.name, cause))
                            .hint("if it is only slow, raise --start-timeout"));
  }

  Error blame(Member& member, Error error) {
    culprit_ = &member;
    static_cast<void>(write_all(member.orders.get(), kAskForLog));
    return error;
  }

  void stop_nodes() {
    for (Member& member : members_) member.orders.reset();
    const auto all_end_within = [&](int64_t limit_ms, Stage from) {
      const auto is_running = [&](const Member& member) {
        return member.stage >= from && (member.output || !children_.status_of(member.pid));
      };
      const int64_t deadline = monotonic_ms() + limit_ms;
      for (int64_t left = limit_ms; left > 0; left = deadline - monotonic_ms()) {
        for (const auto& [sender, event] : std::exchange(events_, {}))
          sender->stage = std::max(sender->stage, Stage::started);
        if (std::none_of(members_.begin(), members_.end(), is_running)) return true;
        listen(left);
      }
      return false;
    };
    all_end_within(kGraceMs, Stage::started);
    // A scheduler's command that is still waiting for its step reads no input.
    for (const int signal : {SIGTERM, SIGKILL}) {
      if (all_end_within(kLastChanceMs, Stage::launched)) return;
      for (const Member& member : members_) children_.send(member.pid, signal);
    }
  }

  const ClusterPlan& plan_;
  const std::function<void(const Error&)>& say_;
  std::string program_;
  Children children_;
  std::vector<Member> members_;  // never moved once made
  std::vector<std::pair<Member*, Json>> events_;
  const Member* culprit_ = nullptr;
  std::string address_;
  std::string folder_;
};

}  // namespace

Result<int> run_cluster(const ClusterPlan& plan, const std::function<void(const Error&)>& say) {
  const std::string token = TRY(random_token());
  TRY(change_environment(authentication(Environment::current(), token)));
  std::string program = TRY(own_program());
  return Cluster(plan, say, std::move(program), TRY(Children::watch())).run();
}

}  // namespace gpufence::ray
