// The queues in LSF's lsb.queues, and their starters.
#pragma once

#include "formats/source.h"

namespace gpufence {

struct LsfQueue {
  std::string name;
  int line = 0;         // of its starter, or else of its beginning
  std::string starter;  // gpufence's, if JOB_STARTER begins with it
};

std::vector<LsfQueue> parse_lsf_queues(std::string_view content);

// By way of lsf.conf, which is in $LSF_ENVDIR or /etc.
std::optional<std::string> find_lsf_queues();

}  // namespace gpufence
