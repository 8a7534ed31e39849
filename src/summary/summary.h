// Many nodes' reports, as groups of like nodes. No I/O.
#pragma once

#include "summary/reading.h"

namespace gpufence::summary {

// Nodes with the same first line and the same kinds of finding.
struct Group {
  struct Remark {
    Finding finding;
    std::vector<std::string> nodes;  // that gave it in just these words
  };
  std::vector<std::string> nodes;  // each once
  std::string what;
  std::vector<Remark> remarks;  // by severity and id, and the commonest wording first
  std::vector<std::string> unchecked;

  // A note where there is nothing worse.
  Severity severity() const { return remarks.empty() ? Severity::note : remarks.front().finding.severity; }
};

// The worst come first, and then the rarest.
std::vector<Group> group_reports(const std::vector<Report>& reports);

std::string as_text(const std::vector<Group>& groups, const std::vector<Damage>& damaged);
Json as_json(const std::vector<Group>& groups, const std::vector<Damage>& damaged);

}  // namespace gpufence::summary
