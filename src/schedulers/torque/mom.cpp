#include "schedulers/torque/mom.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {

std::string torque_home(const Environment& environment) {
  const std::string nodes = environment.get("PBS_NODEFILE").value_or("");
  if (environment.has("PBS_GPUFILE") && base_name(parent_path(nodes)) == "aux") {
    return std::string(parent_path(parent_path(nodes)));
  }
  return environment.get("TORQUE_HOME").value_or("/var/spool/torque");
}

std::optional<bool> MomSetting::is_on() const {
  const std::string word = lower(value);
  if (word == "on" || word.find_first_of("ty1") == 0) return true;
  if (word == "off" || word.find_first_of("fn0") == 0) return false;
  return std::nullopt;
}

std::optional<MomSetting> mom_setting(std::string_view config, std::string_view name) {
  std::optional<MomSetting> last;
  int number = 0;
  for (const std::string_view line : lines(config)) {
    ++number;
    const std::vector<std::string_view> parts = words(line.substr(0, line.find('#')));
    if (parts.size() > 1 && equals_ignoring_case(parts[0], text("${}", name)))
      last = {std::string(parts[1]), number};
  }
  return last;
}

}  // namespace gpufence
