#include "status/enforcement.h"

#include <sys/stat.h>

#include "base/subprocess.h"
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

std::optional<bool> is_in_force(const Setup& setup, Mode mode) {
  // A scheduler's files are often on a shared file system.
  constexpr int kTimeLimitMs = 5000;
  const auto check = [&]() -> Result<std::string> {
    TRY(require_in_force(setup, mode));
    return std::string();
  };
  const Result<std::string> found = ask_child(check, kTimeLimitMs);
  if (found.error().code == kCannotTell || found.error().code == ETIMEDOUT) return std::nullopt;
  return static_cast<bool>(found);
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
    if (const auto answer = is_in_force(setup, settings.config.mode)) found.adapters[setup.name] = *answer;
  }
  return found;
}

}  // namespace gpufence::status
