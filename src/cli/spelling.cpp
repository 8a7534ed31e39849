#include "cli/spelling.h"

#include "base/text.h"

namespace gpufence::cli {
namespace {

// A slip adds, drops or changes a letter, or swaps two neighbours.
bool differs_by_at_most(std::string_view a, std::string_view b, size_t slips) {
  for (; !a.empty() && !b.empty() && a[0] == b[0]; b.remove_prefix(1)) a.remove_prefix(1);
  if (a.empty() || b.empty()) return a.size() + b.size() <= slips;
  if (slips == 0) return false;
  const auto matches_after = [&](size_t of_a, size_t of_b) {
    return differs_by_at_most(a.substr(of_a), b.substr(of_b), slips - 1);
  };
  const bool is_swap = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return matches_after(1, 0) || matches_after(0, 1) || matches_after(1, 1) ||
         (is_swap && matches_after(2, 2));
}

}  // namespace

std::optional<std::string> likely_meant(std::string_view typed, const std::vector<std::string>& known) {
  const std::string word = lower(typed);
  for (size_t slips = 0; slips <= (word.size() > 4 ? 2U : 1U); ++slips) {
    for (const std::string& candidate : known) {
      if (differs_by_at_most(word, candidate, slips)) return candidate;
      if (slips == 0 && word.size() > 1 && candidate.starts_with(word)) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace gpufence::cli
