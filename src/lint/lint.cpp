#include "lint/lint.h"

#include <algorithm>

#include "lint/rule.h"

namespace gpufence::lint {
namespace {

void apply_rules(const Site& site, std::vector<Finding>& findings) {
  const auto apply = [&](const char* id, void (*rule)(const Site&, Report&)) {
    Report report(id, findings);
    rule(site, report);
  };
#define GPUFENCE_RULE(id, function) apply(id, function);
#include "lint/rules/table.inc"
#undef GPUFENCE_RULE
}

}  // namespace

Result<Outcome> check(const std::vector<std::string>& paths) {
  Outcome outcome;
  const std::vector<SiteFiles> sites = TRY(find_sites(paths));
  for (const SiteFiles& files : sites) {
    const Site site = collect_site(files);
    apply_rules(site, outcome.findings);
    outcome.files.insert(outcome.files.end(), site.files.begin(), site.files.end());
  }
  std::stable_sort(outcome.findings.begin(), outcome.findings.end(),
                   [](const Finding& left, const Finding& right) {
                     return std::tie(left.file, left.line) < std::tie(right.file, right.line);
                   });
  std::sort(outcome.files.begin(), outcome.files.end());
  outcome.files.erase(std::unique(outcome.files.begin(), outcome.files.end()), outcome.files.end());
  return outcome;
}

}  // namespace gpufence::lint
