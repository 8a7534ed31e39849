#include "doctor/advisers.h"

#include <algorithm>

#include "schedulers/tools.h"
#include "schedulers/witness.h"

namespace gpufence::doctor {

std::vector<const Adviser*> advisers() {
  std::vector<const Adviser*> all;
  for (const Tools* tools : all_tools()) {
    if (tools->adviser != nullptr) all.push_back(tools->adviser);
  }
  return all;
}

const Adviser& adviser_for(const std::optional<Job>& job) {
  static constexpr Adviser kNone{};
  const Adviser* adviser = job ? tools_for(*job).adviser : nullptr;
  return adviser != nullptr ? *adviser : kNone;
}

bool is_in_a_schedulers_tree(std::string_view path) {
  return !scheduler_that_manages(path).empty();
}

}  // namespace gpufence::doctor
