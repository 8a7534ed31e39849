// What is in /dev besides a plan's closed devices. The fences that go by files give a job exactly that.
#pragma once

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

struct DevEntry {
  std::string path;  // starts with /dev/
  unsigned char type;
  bool is_rebuilt = false;  // a folder that is given entry by entry, and not whole
};

struct DevSurvey {
  std::vector<DevEntry> kept;  // a folder before what is in it
  size_t left_out = 0;
  bool needs_fence = false;  // one of those left out can be opened, or a driver has yet to load
};

// Goes by device number, so a GPU under another name is left out too.
Result<DevSurvey> survey_dev(const Plan& plan);

// Whether GPUs have their nodes in this folder, or links to them.
bool is_rebuilt_folder(std::string_view path);

}  // namespace gpufence
