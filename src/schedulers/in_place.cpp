#include "schedulers/in_place.h"

#include "formats/setting_names.h"

namespace gpufence {

Result<void> require_sound(const doctor::NodeHealth& health, Error if_absent) {
  for (const Finding& found : health.findings) {
    if (found.severity == Severity::error) return fail("{}", found.message).hint(found.fix);
  }
  if (!health.sound.empty()) return {};
  if (!health.unchecked.empty()) return fail("{}", health.unchecked.front()).with_code(kCannotTell);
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

}  // namespace gpufence
