#include "launch/runs/cancel.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/users.h"
#include "fence/service_client.h"
#include "holds/ending.h"
#include "holds/ledger.h"
#include "launch/leases/from_service.h"
#include "launch/runs/journal.h"
#include "process/exit_watch.h"

namespace gpufence {
namespace {

bool may_cancel(uid_t owner) {
  return geteuid() == 0 || geteuid() == owner;
}

Error not_yours(const Hold& hold) {
  return fail("{} belongs to {}",
              hold.kind == kReservation ? "reservation " + hold.id : describe_run(hold.id, hold.name),
              user_name(hold.uid))
      .hint("only its owner or root can cancel it");
}

bool was_detached_run(const std::string& word) {
  const Result<Journal> journal = Journal::of_caller();
  return journal && journal->resolve(word);
}

// Where the caller may not have all, it has its own; the refusal is for someone who has none.
Result<void> keep_permitted(std::vector<LiveRun>& runs) {
  const auto is_anothers = [](const LiveRun& run) { return !may_cancel(run.hold.uid); };
  if (!runs.empty() && std::all_of(runs.begin(), runs.end(), is_anothers))
    return not_yours(runs.front().hold);
  std::erase_if(runs, is_anothers);
  return {};
}

// False where no service runs, or where it no longer has the run.
Result<bool> ask_service_to_cancel(const Hold& hold, std::string_view reason) {
  Result<Json> answer = ask_service({{"ask", "cancel"}, {"id", hold.id}, {"reason", reason}});
  if (answer) return true;
  const int code = answer.error().code;
  if (code == ECONNREFUSED && hold.kind == kReservation) return needs_service("cancelling a reservation");
  return code == ECONNREFUSED || code == ENOENT ? Result<bool>(false) : answer.take_error();
}

Result<void> await_release(const std::vector<Hold>& holds) {
  const int64_t deadline = monotonic_ms() + 2 * kGraceMs;
  for (const Hold& hold : holds) {
    const auto is_left = [&] {
      return is_alive(hold.leader) || Ledger().find(kLease, hold.id).value_or({}).has_value();
    };
    for (int64_t pause = 1; is_left(); pause = std::min<int64_t>(2 * pause, 100)) {
      if (monotonic_ms() > deadline)
        return fail("{} is cancelled, but has not ended yet", describe_run(hold.id, hold.name))
            .hint("'gpufence status' names the process that keeps it");
      ExitWatch().wait(pause);
    }
  }
  return {};
}

}  // namespace

Result<ChosenRuns> choose_runs(std::vector<LiveRun> live, const RunChoice& choice) {
  if (choice.user && !may_cancel(*choice.user))
    return fail("only root can cancel the runs of {}", user_name(*choice.user));
  std::erase_if(live, [&](const LiveRun& run) {
    return (choice.user && run.hold.uid != *choice.user) ||
           (choice.is_on_gpus && (run.stage != LiveRun::Stage::holding || !choice.is_on_gpus(run.hold)));
  });
  if (choice.words.empty()) {
    TRY(keep_permitted(live));
    return ChosenRuns{std::move(live)};
  }
  ChosenRuns chosen;
  std::set<std::pair<uid_t, std::string>> taken;
  for (const std::string& word : choice.words) {
    const std::string id = lower(word);
    std::vector<LiveRun> meant;
    std::copy_if(live.begin(), live.end(), std::back_inserter(meant), [&](const LiveRun& run) {
      return run.hold.id == id ||
             (!word.empty() && run.hold.name == word && run.hold.uid == choice.user.value_or(geteuid()));
    });
    if (meant.empty() && !was_detached_run(word)) {
      return fail("there is no run or reservation '{}'", word)
          .hint("give an id from 'gpufence status', or a name that you gave with --name");
    }
    if (meant.empty()) chosen.over.push_back(word);
    TRY(keep_permitted(meant));
    for (LiveRun& run : meant) {
      if (taken.emplace(run.hold.uid, run.hold.id).second) chosen.runs.push_back(std::move(run));
    }
  }
  return chosen;
}

Result<void> cancel_runs(std::vector<LiveRun> runs, std::string_view reason) {
  std::stable_sort(runs.begin(), runs.end(),
                   [](const LiveRun& a, const LiveRun& b) { return a.stage < b.stage; });
  const std::string news =
      text("cancelled by {}{}{}", user_name(geteuid()), reason.empty() ? "" : ": ", reason);
  Result<void> outcome;
  std::vector<Hold> ours, services;
  for (const LiveRun& run : runs) {
    Result<bool> is_done = run.is_services ? ask_service_to_cancel(run.hold, reason) : false;
    if (!is_done) {
      outcome = is_done.take_error();
      continue;
    }
    if (!*is_done) tell_owner(run.hold, text("{} was {}", describe_run(run.hold.id, run.hold.name), news));
    (*is_done ? services : ours).push_back(run.hold);
  }
  TRY(end_processes(ours));
  TRY(await_release(services));
  return outcome;
}

}  // namespace gpufence
