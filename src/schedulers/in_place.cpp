#include "schedulers/in_place.h"

#include "base/json.h"
#include "base/store.h"
#include "base/subprocess.h"
#include "formats/setting_names.h"

namespace gpufence {

Result<void> require_sound(const doctor::NodeHealth& health, Error if_absent) {
  for (const Finding& found : health.findings) {
    if (found.severity == Severity::error) return fail("{}", found.message).hint(found.fix);
  }
  if (!health.sound.empty()) return {};
  if (!health.unchecked.empty())
    return fail("{}", health.unchecked.front()).hint("try it as root").with_code(kCannotTell);
  return if_absent;
}

std::vector<Setup> adapter_setups() {
  std::vector<Setup> all;
  for (const Tools* tools : all_tools()) {
    for (const Setup& setup : {tools->setup, tools->login_setup}) {
      if (setup.name != nullptr) all.push_back(setup);
    }
  }
  return all;
}

Result<void> require_in_place(const Setup& setup) {
  if (setup.check == nullptr) return fail("no file on this node shows it").with_code(kCannotTell);
  return setup.check();
}

Result<void> require_in_force(const Setup& setup, Mode mode) {
  if (mode == Mode::off) return fail("the mode is \"off\"").hint(how_to_enforce());
  return require_in_place(setup);
}

Result<void> check_in_time(const std::function<Result<void>()>& check) {
  constexpr int kTimeLimitMs = 15'000;
  const auto ask = [&]() -> Result<std::string> {
    const Result<void> found = check();
    const Error& error = found.error();
    return one_line(found ? Json()
                          : Json{{"message", error.message}, {"hints", error.hints}, {"code", error.code}});
  };
  Result<std::string> said = ask_child(ask, kTimeLimitMs);
  if (!said) return said.take_error().hint("look for a stuck file system").with_code(kCannotTell);
  const Json answer = TRY(parse_json(*said));
  if (answer.is_null()) return {};
  return Error{text_at(answer, "message"), list_at(answer, "hints"),
               static_cast<int>(number_at(answer, "code"))};
}

}  // namespace gpufence
