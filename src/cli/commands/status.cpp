#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/json.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "launch/inventory.h"
#include "schedulers/tools.h"
#include "status/enforcement.h"
#include "status/survey.h"
#include "status/views.h"

namespace gpufence::cli {
namespace {

constexpr unsigned kSecondsPerFrame = 2;

status::Screen screen_here() {
  const Environment environment = Environment::current();
  if (isatty(STDOUT_FILENO) == 0) return {};
  status::Screen screen{.has_bars = true};
  screen.has_colour = environment.get("NO_COLOR").value_or("").empty() && environment.get("TERM") != "dumb";
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) screen.columns = size.ws_col;
  return screen;
}

Result<status::Status> look(status::JobFinder& jobs) {
  Inventory inventory = TRY(take_full_inventory());
  status::Status status = TRY(status::take_survey(std::move(inventory.node), jobs));
  for (const Error& problem : inventory.problems) status.notes.push_back(problem.message);
  return status;
}

Result<int> watch(status::JobFinder& jobs) {
  const char* new_frame = isatty(STDOUT_FILENO) != 0 ? "\033[H\033[J" : "\n";
  for (;; sleep(kSecondsPerFrame)) TRY(print(new_frame + as_table(TRY(look(jobs)), screen_here())));
}

Json document_of(const status::Status& status) {
  Json document = json_document({{"node", node_name(Environment::current())}});
  document.update(as_json(status));
  return document;
}

Result<int> show_status(const Arguments& arguments) {
  const auto chosen = [&](const char* name) { return arguments.has(name) ? 1 : 0; };
  if (chosen("watch") + chosen(kJson.name) + chosen("prometheus") > 1)
    return fail("give only one of --watch, --json and --prometheus");
  status::JobFinder jobs;
  if (arguments.has("watch")) return watch(jobs);
  const status::Status status = TRY(look(jobs));
  if (arguments.has("prometheus")) {
    TRY(print(as_metrics(status) + as_metrics(status::survey_enforcement())));
    return 0;
  }
  TRY(arguments.has(kJson.name) ? print_json(document_of(status)) : print(as_table(status, screen_here())));
  const auto is_trespassed = [](const status::Row& row) { return !row.trespassers.empty(); };
  return std::any_of(status.rows.begin(), status.rows.end(), is_trespassed) ? kFoundProblem : 0;
}

}  // namespace

const Command& status_command() {
  static const Command kCommand{
      "status",
      Purpose::inspect,
      "Show who holds each GPU, and who is waiting",
      nullptr,
      {{"watch", 0, nullptr, "show it again every two seconds"},
       kJson,
       {"prometheus", 0, nullptr, "print metrics in Prometheus's text format"}},
      "A trespasser is a process that uses a GPU which its job or user was not given. Where there is one,\n"
      "the exit status is 1, except with --prometheus. 'idle' marks a GPU that is held and doing nothing.",
      show_status,
      {{"gpufence status", "who has what"}, {"gpufence status --watch", "keep it on the screen"}}};
  return kCommand;
}

}  // namespace gpufence::cli
