#include "doctor/diagnosis.h"

#include "base/text.h"

namespace gpufence::doctor {

std::string_view actor_name(Actor actor) {
  return actor == Actor::user ? "user" : "administrator";
}

std::string fix_of(const Diagnosis& found) {
  std::vector<std::string> fixes;
  fixes.reserve(found.remedies.size());
  for (const auto& [by, what, line] : found.remedies)
    fixes.push_back(text("{}: {}{}{}", actor_name(by), what, line.empty() ? "" : ": ", line));
  return join(fixes, "; or ");
}

}  // namespace gpufence::doctor
