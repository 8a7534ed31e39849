#include "lint/lint.h"

#include <algorithm>

#include "lint/rule.h"

namespace gpufence::lint {
namespace {

bool is_earlier(const Finding& left, const Finding& right) {
  return std::tie(left.file, left.line) < std::tie(right.file, right.line);
}

// Keeps `findings` in order.
void apply_rules(const Site& site, std::vector<Finding>& findings) {
  const auto apply = [&](const char* id, void (*rule)(const Site&, Report&)) {
    Report report(id, findings);
    const auto before = std::ssize(findings);
    rule(site, report);
    // A rule mostly reports in the order of the file already.
    const auto added = findings.begin() + before;
    if (!std::is_sorted(added, findings.end(), is_earlier))
      std::stable_sort(added, findings.end(), is_earlier);
    std::inplace_merge(findings.begin(), added, findings.end(), is_earlier);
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
  std::sort(outcome.files.begin(), outcome.files.end());
  outcome.files.erase(std::unique(outcome.files.begin(), outcome.files.end()), outcome.files.end());
  return outcome;
}

}  // namespace gpufence::lint
