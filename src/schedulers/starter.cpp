#include "schedulers/starter.h"

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "fence/service_client.h"
#include "fence/usable.h"
#include "holds/adapters.h"
#include "node/guard_notice.h"
#include "node/lazy_nodes.h"

namespace gpufence {

Result<std::vector<VariableChange>> fence_task(
    const Job& job, const Environment& environment,
    const std::function<Result<TaskGrant>(const Node&, const Process&)>& find_grant) {
  std::vector<VariableChange> changes;
  const auto fence = [&](Site& site) -> Result<void> {
    make_lazy_nodes(site.node);
    see_through_guard(site.node);
    const Process process{getpid(), getuid(), environment, TRY(cgroups_of(0))};
    TaskGrant found;
    TRY(resolve_with_uuids(site.node, [&]() -> Result<Grant> {
      found = TRY(find_grant(site.node, process));
      return found.job;
    }));
    changes = TRY(fence_through_service(site, found.job, environment,
                                        {{"scheduler", job.scheduler}, {"job", job.id}}, found.task));
    return {};
  };
  Result<void> fenced = as_mode_says(read_adapter_settings().config, "would refuse " + describe(job), fence);
  if (!fenced) return fenced.take_error().context(describe(job) + " cannot start");
  return changes;
}

void record_job(const Job& job, const std::function<Result<Hold>(const Node&)>& find_hold,
                const std::function<bool(const Hold& earlier, const Hold& next)>& has_ended) {
  const auto record = [&](Site& site) -> Result<void> {
    make_lazy_nodes(site.node);
    const Hold hold = TRY(find_hold(site.node));
    const Ledger::Listing listing = TRY(site.ledger.list(job.scheduler));
    for (const Hold& earlier : listing.holds) {
      if (earlier.is_schedulers() && earlier.id != hold.id && has_ended(earlier, hold))
        TRY(release(site, earlier.kind, earlier.id, "a missed end"));
    }
    TRY(admit(site, {.subject = describe(job), .hold = hold, .gpus = TRY(gpus_at(site.node, hold.gpus))}));
    return {};
  };
  const std::string subject = "cannot record " + describe(job);
  log_failure(subject, as_mode_says(read_adapter_settings().config, subject, record));
}

void release_job(const Job& job) {
  log_failure("cannot release " + describe(job), without_exceptions([&]() -> Result<void> {
                const Site site = TRY(open_site(read_adapter_settings().config, false));
                return release(site, job.scheduler, job.id, "exit");
              }));
}

void doctor::check_starter(const Place& place, const std::string& path, std::string_view setup,
                           Verdicts& verdicts) {
  for (const std::string& program : {path, text("{}/hook-launch", parent_path(path))}) {
    if (access(program.c_str(), X_OK) != 0) {
      return verdicts.fault(place, fail_errno("jobs cannot start: {}", program).message,
                            text("see 'gpufence setup {}'", setup));
    }
  }
  if (const Result<void> greeted = greet_service(); !greeted)
    verdicts.fault(place, "the starter needs the service: " + greeted.error().message,
                   "see 'gpufence setup service'");
}

bool doctor::calls_hook(const std::string& path, std::string_view name) {
  const std::string script = read_file(path).value_or("");
  return std::ranges::any_of(lines(script), [&](std::string_view line) {
    return !trim(line).starts_with('#') && has_text(line, text("/gpufence/{}", name));
  });
}

}  // namespace gpufence
