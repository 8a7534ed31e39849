#include "doctor/mode.h"

#include "formats/setting_names.h"
#include "schedulers/in_place.h"

namespace gpufence::doctor {

void blame_mode(Diagnosis& found, Mode mode) {
  if (mode == Mode::enforce) return;
  for (const Setup& setup : adapter_setups()) {
    for (Remedy& remedy : found.remedies) {
      if (remedy.line != text("gpufence setup {}", setup.name)) continue;
      found.cause =
          text("gpufence's mode is \"{}\", so its adapters fence nothing; {}", name_of(mode), found.cause);
      remedy = {Actor::administrator, text("change the mode in {}/config.toml to", kConfigFolder),
                "mode = \"enforce\""};
    }
  }
}

}  // namespace gpufence::doctor
