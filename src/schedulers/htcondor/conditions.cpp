#include "schedulers/htcondor/conditions.h"

#include "base/text.h"

namespace gpufence {
namespace {

using Truth = CondorConditions::Truth;

Truth truth_of(bool value) {
  return value ? Truth::yes : Truth::no;
}

Truth negated(Truth truth) {
  return truth == Truth::unknown ? truth : truth_of(truth == Truth::no);
}

Truth evaluate_plain(std::string_view condition, const CondorMacros& macros) {
  if (condition == "true" || condition == "yes") return Truth::yes;
  if (condition.empty() || condition == "false" || condition == "no" || condition == "defined")
    return Truth::no;
  if (const auto number = parse_number<int64_t>(condition)) return truth_of(*number != 0);
  if (const auto comparison = after_prefix(condition, "version")) {
    const std::string_view operation = trim(*comparison);
    if (operation.starts_with('=') || operation.starts_with("!=")) return Truth::unknown;
    return truth_of(operation.starts_with('>'));
  }
  const std::vector<std::string_view> parts = words(condition);
  if (parts.size() != 2 || parts[0] != "defined") return Truth::unknown;
  const CondorValue value = macros.expand(text("$({})", parts[1]));
  return value.certain ? truth_of(!value.content.empty()) : Truth::unknown;
}

Truth evaluate(std::string_view written, const CondorMacros& macros) {
  const CondorValue value = macros.expand(written);
  if (!value.certain) return Truth::unknown;
  const std::string condition = lower(value.content);
  // "defined $(X)" asks whether X expands to anything.
  if (has_text(lower(written), "defined $(")) {
    return truth_of(condition.ends_with("defined") == condition.starts_with('!'));
  }
  if (const auto rest = after_prefix(condition, "!")) return negated(evaluate_plain(trim(*rest), macros));
  return evaluate_plain(condition, macros);
}

}  // namespace

Result<bool> CondorConditions::take(std::string_view line, const CondorMacros& macros) {
  if (line.starts_with(':')) line.remove_prefix(1);
  const std::string keyword = lower(line.substr(0, line.find_first_of(" \t")));
  if (keyword == "if") {
    open_.push_back({in_force(), Truth::no});
  } else if (keyword != "elif" && keyword != "else" && keyword != "endif") {
    return false;
  }
  if (open_.empty()) return fail("{} has no if", keyword);
  if (keyword == "endif") {
    open_.pop_back();
    return true;
  }
  Level& level = open_.back();
  if (level.has_else) return fail("{} comes after else", keyword);
  level.has_else = keyword == "else";
  const Truth holds = level.has_else ? Truth::yes : evaluate(line.substr(keyword.size()), macros);
  level.in_force = std::min(level.remaining, holds);
  level.remaining = std::min(level.remaining, negated(holds));
  return true;
}

}  // namespace gpufence
