#include <unistd.h>

#include <algorithm>

#include "base/json.h"
#include "cli/choice.h"
#include "cli/output.h"
#include "fence/service_client.h"
#include "formats/last_good_config.h"
#include "launch/inventory.h"
#include "schedulers/tools.h"
#include "status/enforcement.h"
#include "status/survey.h"
#include "status/views.h"
#include "status/watch.h"

namespace gpufence::cli {
namespace {

constexpr int kMsPerFrame = 2000;

Result<status::Status> look(status::Survey& survey) {
  constexpr int64_t kPatienceMs = 8000;
  const Result<ServiceCall> call = ServiceCall::start({{"ask", "look"}});
  survey.await_monitor = [&] { return call && call->next_answer(kPatienceMs); };
  Inventory inventory = TRY(take_full_inventory());
  status::Status status =
      TRY(status::take_survey({std::move(inventory.node), load_last_good_config().config}, survey));
  for (const Error& problem : inventory.problems) status.notes.push_back(problem.message);
  return status;
}

Result<int> watch(status::Survey& survey) {
  const Environment environment = Environment::current();
  if (isatty(STDOUT_FILENO) == 0 || environment.get("TERM") == "dumb") {
    for (;; usleep(kMsPerFrame * 1000)) TRY(print("\n" + as_table(TRY(look(survey)), status::screen_here())));
  }
  constexpr size_t kTallestScreen = 300;
  survey.most_commands = kTallestScreen;
  const std::string name = node_name(environment);
  status::Status seen;
  const auto refresh = [&]() -> Result<void> {
    seen = TRY(look(survey));
    return {};
  };
  TRY(status::watch(kMsPerFrame, refresh,
                    [&](const status::Screen& screen) { return as_full_screen(seen, name, screen); }));
  return 0;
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
  status::Survey survey;
  if (!arguments.has(kJson.name)) survey.most_commands = status::kListed + 2;
  if (arguments.has("watch")) return watch(survey);
  const status::Status status = TRY(look(survey));
  if (arguments.has("prometheus")) {
    TRY(print(as_metrics(status) + as_metrics(status::survey_enforcement())));
    return 0;
  }
  TRY(arguments.has(kJson.name) ? print_json(document_of(status))
                                : print(as_table(status, status::screen_here())));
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
      {{"watch", 0, nullptr, "fill the terminal, and keep it up to date until q is pressed"},
       kJson,
       {"prometheus", 0, nullptr, "print metrics in Prometheus's text format"}},
      "A trespasser is a process that uses a GPU which its job or user was not given. Where there is one,\n"
      "the exit status is 1, except with --prometheus. 'idle' marks a GPU that is held and doing nothing.",
      show_status,
      {{"gpufence status", "who has what"}, {"gpufence status --watch", "keep it on the screen"}}};
  return kCommand;
}

}  // namespace gpufence::cli
