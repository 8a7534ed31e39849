#include "schedulers/linter.h"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

namespace gpufence::lint {
namespace {

bool is_earlier(const Finding& left, const Finding& right) {
  return std::tie(left.file, left.line) < std::tie(right.file, right.line);
}

template <Fault::Kind kKind>
void faults_of_kind(const Inspection& inspection, Report& report) {
  for (const Fault& fault : inspection.faults) {
    if (fault.kind == kKind) report.add(Severity::error, fault.place, fault.message, fault.fix);
  }
}

void not_checked(const Inspection& inspection, Report& report) {
  for (const Fault& gap : inspection.sources.gaps())
    report.add(Severity::note, gap.place, gap.message, gap.fix);
}

constexpr std::array kRules{Rule{"syntax", faults_of_kind<Fault::Kind::syntax>},
                            Rule{"unreadable", faults_of_kind<Fault::Kind::unreadable>},
                            Rule{"not-checked", not_checked}};

}  // namespace

std::string SiteFiles::operator[](const KnownFile& kind) const {
  const auto found = paths.find(&kind);
  return found == paths.end() ? "" : found->second;
}

void Report::add(Severity severity, const Place& place, std::string message, std::string fix) {
  const size_t before = seen_.size();
  seen_.emplace_hint(seen_.end(), place.line, severity, place.file);
  if (seen_.size() == before) return;
  findings_.push_back({id_, severity, std::move(message), std::move(fix), place.file, place.line});
}

void Report::add_unless_fenced(bool has_adapter, const Place& place, const std::string& message,
                               std::string fix) {
  add(has_adapter ? Severity::note : Severity::error, place,
      message + (has_adapter ? "; gpufence's adapter does that instead" : ", so a job can open every GPU"),
      std::move(fix));
}

void merge_findings(std::vector<Finding>& findings, std::vector<Finding> more) {
  // A rule mostly reports in the order of the file already.
  if (!std::is_sorted(more.begin(), more.end(), is_earlier))
    std::stable_sort(more.begin(), more.end(), is_earlier);
  if (findings.empty()) return findings.swap(more);
  const auto added =
      findings.insert(findings.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
  std::inplace_merge(findings.begin(), added, findings.end(), is_earlier);
}

bool Inspection::keep(const std::optional<Fault>& fault) {
  if (fault) faults.push_back(*fault);
  return !fault;
}

void Inspection::refuse_byte_order_marks() {
  for (const Sources::File& file : sources.files()) {
    if (!file.has_byte_order_mark) continue;
    faults.push_back({{file.path, 1},
                      "the file starts with a byte order mark, which the program that reads it refuses",
                      "save it as UTF-8 without a BOM"});
  }
}

Outcome inspect(const Linter& linter, const SiteFiles& site) {
  Inspection inspection{Sources(site.copy_folder)};
  linter.check(site, inspection);
  // At one place, a fault of the file comes before what a rule says.
  std::vector<Finding> of_rules = std::exchange(inspection.findings, {});
  inspection.apply(kRules, inspection);
  merge_findings(inspection.findings, std::move(of_rules));
  Outcome outcome{std::move(inspection.findings), std::move(inspection.other_files)};
  for (const Sources::File& file : inspection.sources.files()) outcome.files.push_back(file.path);
  return outcome;
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  return realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
}

}  // namespace gpufence::lint
