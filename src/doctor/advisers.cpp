#include "doctor/advisers.h"

#include <algorithm>

#include "schedulers/tools.h"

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
  const std::vector<const Adviser*> all = advisers();
  return std::any_of(all.begin(), all.end(), [&](const Adviser* adviser) {
    return adviser->is_in_its_tree != nullptr && adviser->is_in_its_tree(path);
  });
}

}  // namespace gpufence::doctor
