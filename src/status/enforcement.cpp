#include "status/enforcement.h"

#include <sys/stat.h>

#include "formats/last_good_config.h"
#include "holds/guard_check.h"
#include "holds/refusals.h"
#include "schedulers/in_place.h"

namespace gpufence::status {
namespace {

int64_t refusals_in(Mode mode) {
  struct stat file {};
  return stat(refusals_path(Ledger(), mode).c_str(), &file) == 0 ? file.st_size : 0;
}

}  // namespace

Enforcement survey_enforcement() {
  const LastGoodConfig settings = load_last_good_config();
  Enforcement found{.config = settings.config,
                    .has_valid_settings = settings.faults.empty(),
                    .is_guarded = static_cast<bool>(require_guard(settings.config)),
                    .refused = refusals_in(Mode::enforce),
                    .would_refuse = refusals_in(Mode::report)};
  for (const Setup& setup : adapter_setups()) {
    const Result<void> answer = check_in_time([&] { return require_in_force(setup, settings.config.mode); });
    if (answer.error().code != kCannotTell) found.adapters[setup.name] = static_cast<bool>(answer);
  }
  return found;
}

}  // namespace gpufence::status
