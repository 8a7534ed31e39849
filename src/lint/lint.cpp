#include "lint/lint.h"

#include <algorithm>

#include "lint/inputs.h"
#include "lint/linters.h"
#include "schedulers/tools.h"

namespace gpufence::lint {

std::vector<const Linter*> linters() {
  std::vector<const Linter*> all;
  for (const Tools* tools : all_tools()) {
    if (tools->linter != nullptr) all.push_back(tools->linter);
  }
  all.insert(all.end(), {&kContainerLinter, &kOwnLinter});
  return all;
}

Result<Outcome> check(const std::vector<std::string>& paths) {
  Outcome outcome;
  const std::vector<SiteFiles> sites = TRY(find_sites(paths));
  for (const SiteFiles& site : sites) {
    for (const Linter* linter : linters()) {
      Outcome part = inspect(*linter, site);
      merge_findings(outcome.findings, std::move(part.findings));
      outcome.files.insert(outcome.files.end(), part.files.begin(), part.files.end());
    }
  }
  std::sort(outcome.files.begin(), outcome.files.end());
  outcome.files.erase(std::unique(outcome.files.begin(), outcome.files.end()), outcome.files.end());
  return outcome;
}

}  // namespace gpufence::lint
