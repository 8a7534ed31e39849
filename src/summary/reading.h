// Finding each node's JSON in what a parallel shell or a scheduler's launcher has printed.
#pragma once

#include "summary/report.h"

namespace gpufence::summary {

struct Damage {
  std::string file;
  size_t line = 0;    // from 1; for a document of several lines, its first
  std::string label;  // the node or task that the line began with; may be empty
  std::string reason;
};

struct Reading {
  std::vector<Report> reports;  // each has a node
  std::vector<Damage> damaged;  // in the order of the files and their lines
};

// A line may begin with "LABEL: ". Documents of several lines may be interleaved if their labels differ.
void read_reports(std::string_view content, const std::string& file, Reading& reading);

}  // namespace gpufence::summary
