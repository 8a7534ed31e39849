// A rule is a function of a Site. To add one, define it under rules/, and list it in rules/table.inc.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/finding.h"
#include "lint/site.h"

namespace gpufence::lint {

// Takes one rule's findings, and keeps the first for each place and severity.
class Report {
 public:
  Report(const char* id, std::vector<Finding>& findings) : id_(id), findings_(findings) {}

  void add(Severity severity, const Place& place, std::string message, std::string fix) {
    const size_t before = seen_.size();
    seen_.emplace_hint(seen_.end(), place.line, severity, place.file);
    if (seen_.size() == before) return;
    findings_.push_back({id_, severity, std::move(message), std::move(fix), place.file, place.line});
  }

  // For a fence of the scheduler's that is off: only a note where gpufence's adapter sets one instead.
  void add_unless_fenced(bool has_adapter, const Place& place, const std::string& message, std::string fix) {
    add(has_adapter ? Severity::note : Severity::error, place,
        message + (has_adapter ? "; gpufence's adapter does that instead" : ", so a job can open every GPU"),
        std::move(fix));
  }

 private:
  const char* id_;
  std::vector<Finding>& findings_;
  std::set<std::tuple<int, Severity, std::string>> seen_;
};

#define GPUFENCE_RULE(id, function) void function(const Site& site, Report& report);
#include "lint/rules/table.inc"
#undef GPUFENCE_RULE

}  // namespace gpufence::lint
