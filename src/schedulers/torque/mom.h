// The folder and the settings of Torque's daemon on this node, the MOM.
#pragma once

#include "process/environment.h"

namespace gpufence {

// The folder that holds mom_priv and aux.
std::string torque_home(const Environment& environment);

struct MomSetting {
  std::string value;
  int line = 0;

  // As the MOM reads a switch. None for a word that it would ignore.
  std::optional<bool> is_on() const;
};

// The last "$NAME value" in the text of mom_priv/config.
std::optional<MomSetting> mom_setting(std::string_view config, std::string_view name);

}  // namespace gpufence
