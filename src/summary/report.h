// What a summary keeps of one node's JSON from `doctor` or `status`.
#pragma once

#include "base/finding.h"
#include "base/result.h"

namespace gpufence::summary {

struct Report {
  std::string node;  // empty where the JSON has none
  std::string what;  // doctor's first line, or how many GPUs status found
  std::string use;   // how many of those are held; like nodes differ in this from hour to hour
  std::vector<Finding> findings;
  std::vector<std::string> unchecked;
};

// What differs between like nodes, such as a GPU's UUID or a process id, becomes a * in `what` and
// `unchecked`.
Result<Report> parse_report(std::string_view document);

}  // namespace gpufence::summary
