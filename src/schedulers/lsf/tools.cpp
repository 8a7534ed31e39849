// What setup, doctor and lint say about LSF.
#include "schedulers/tools.h"

#include "base/files.h"
#include "base/quote.h"
#include "schedulers/in_place.h"
#include "schedulers/linter.h"
#include "schedulers/lsf/queues.h"
#include "schedulers/starter.h"

namespace gpufence {
namespace {

Result<std::string> instructions() {
  return text(
      "# Install gpufence under this same prefix on every execution host, and start the service there\n"
      "# ('gpufence setup service'). Add this line to every queue in lsb.queues, and run 'badmin reconfig'.\n"
      "# If a queue has a starter already, put that one after this one, on the same line.\n"
      "JOB_STARTER = {}\n",
      shell_word(TRY(hook_path("lsf-starter"))));
}

void check_adapters(doctor::NodeHealth& health) {
  const std::optional<std::string> path = find_lsf_queues();
  if (!path) return;
  doctor::Verdicts verdicts(health, "lsf-starter");
  const Result<std::string> content = read_file(*path);
  if (!content) return verdicts.gap("LSF's queues: " + content.error().message);
  std::set<std::string> starters;
  for (const LsfQueue& queue : parse_lsf_queues(*content)) {
    if (!queue.starter.empty() && starters.insert(queue.starter).second)
      doctor::check_starter({*path, queue.line}, queue.starter, "lsf", verdicts);
  }
  if (!starters.empty()) verdicts.unless_faulty("LSF starter");
}

Result<void> check_setup() {
  doctor::NodeHealth health;
  check_adapters(health);
  return require_sound(health, fail("no queue in lsb.queues has gpufence's JOB_STARTER"));
}

struct Queues {
  std::string path;
  std::vector<LsfQueue> all;
};

void queue_unfenced(const Queues& queues, lint::Report& report) {
  for (const LsfQueue& queue : queues.all) {
    if (!queue.starter.empty()) continue;
    report.add(Severity::warning, {queues.path, queue.line},
               text("a job in the queue {} that asks for no GPU can open every GPU, because LSF's own fence "
                    "skips such jobs",
                    excerpt(queue.name)),
               "begin its JOB_STARTER as 'gpufence setup lsf' shows, unless its hosts have no GPUs");
  }
}

constexpr std::array kRules{lint::Rule{"lsf-queue-unfenced", queue_unfenced}};
constexpr lint::KnownFile kQueues{
    .names = "lsb.queues", .patterns = "*/lsb.queues*", .find = find_lsf_queues};
constexpr std::array kFiles{&kQueues};

void check_files(const lint::SiteFiles& site, lint::Inspection& inspection) {
  Queues queues{site[kQueues]};
  const auto parse = [&](std::string_view content) {
    queues.all = parse_lsf_queues(content);
    return std::optional<Fault>();
  };
  if (!queues.path.empty() && inspection.keep(inspection.sources.read(queues.path, {queues.path}, parse)))
    inspection.apply(kRules, queues);
}

constexpr lint::Linter kLinter{.files = kFiles,
                               .subfolders = "configdir",
                               .file_names = "lsb.queues",
                               .in_help = "LSF's lsb.queues",
                               .check = check_files};
constexpr doctor::Adviser kAdviser{.check_adapters = check_adapters};

}  // namespace

const Tools& lsf_tools() {
  static constexpr Tools kTools{.scheduler = lsf_scheduler,
                                .setup = {"lsf", instructions, check_setup},
                                .linter = &kLinter,
                                .adviser = &kAdviser};
  return kTools;
}

}  // namespace gpufence
