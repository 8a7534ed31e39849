#include "doctor/expected.h"

#include <set>

#include "base/text.h"
#include "formats/setting_names.h"
#include "holds/guard_check.h"

namespace gpufence::doctor {
namespace {

Result<void> require_enforcing(const Config& config) {
  if (config.mode == Mode::enforce) return {};
  return fail("the mode is \"{}\"", name_of(config.mode)).hint(how_to_enforce());
}

Expectation of_setup(std::string_view name, const Setup& setup, bool follows_mode) {
  return {std::string(name), [=](const Config& config) -> Result<void> {
            Result<void> found =
                follows_mode ? require_in_force(setup, config.mode) : require_in_place(setup);
            if (found || !found.error().hints.empty()) return found;
            return found.take_error().hint(text("see 'gpufence setup {}'", setup.name));
          }};
}

std::vector<Expectation> known_expectations(const std::vector<Setup>& others) {
  std::vector<Expectation> all{{"enforce", require_enforcing}, {"guard", require_guard}};
  for (const Tools* tools : all_tools()) {
    if (tools->setup.name != nullptr) all.push_back(of_setup(tools->scheduler().name, tools->setup, true));
  }
  for (const Setup& setup : adapter_setups()) all.push_back(of_setup(setup.name, setup, true));
  for (const Setup& setup : others) all.push_back(of_setup(setup.name, setup, false));
  return all;
}

Error refuse(std::string_view word, const std::vector<Expectation>& known) {
  std::set<std::string> names;
  for (const Expectation& one : known) names.insert(one.name);
  return fail("--expect does not know '{}'", word)
      .hint("it takes these, with commas between: " + join({names.begin(), names.end()}, ", "));
}

}  // namespace

Result<std::vector<Expectation>> parse_expectations(const std::vector<std::string>& lists,
                                                    const std::vector<Setup>& others) {
  const std::vector<Expectation> known = known_expectations(others);
  std::vector<Expectation> chosen;
  for (const std::string& list : lists) {
    for (const std::string_view word : split(list, ',')) {
      const auto is_named = [&](const Expectation& one) {
        return equals_ignoring_case(one.name, trim(word));
      };
      const auto found = std::find_if(known.begin(), known.end(), is_named);
      if (found == known.end()) return refuse(word, known);
      if (std::none_of(chosen.begin(), chosen.end(), is_named)) chosen.push_back(*found);
    }
  }
  return chosen;
}

void check_expectations(const std::vector<Expectation>& expected, NodeHealth& health) {
  std::vector<std::string> in_force;
  for (const Expectation& one : expected) {
    const Result<void> found = check_in_time([&]() -> Result<void> { return one.check(TRY(load_config())); });
    if (found) {
      in_force.push_back(one.name);
      continue;
    }
    const Error& error = found.error();
    const char* state = error.code == kCannotTell ? "cannot be checked" : "is not in force";
    health.findings.push_back({"not-in-force", Severity::error,
                               text("{} is expected, but {}: {}", one.name, state, error.message),
                               join(error.hints, "; ")});
  }
  if (!in_force.empty()) health.sound.push_back("in force: " + join(in_force, " "));
}

}  // namespace gpufence::doctor
