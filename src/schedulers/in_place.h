// Whether an adapter is really set up on this node. It reads a few files, and loads and runs no adapter.
#pragma once

#include <functional>

#include "formats/config.h"
#include "schedulers/adviser.h"
#include "schedulers/tools.h"

namespace gpufence {

// The code of an error that says neither yes nor no, as when only root can read a file.
inline constexpr int kCannotTell = ENODATA;

// For a Setup::check, from what doctor's check of that one adapter says. Where it says nothing, the adapter
// is not configured, and `if_absent` is the error.
Result<void> require_sound(const doctor::NodeHealth& health, Error if_absent);

// Every scheduler's set-ups, in the order of the table.
std::vector<Setup> adapter_setups();

Result<void> require_in_place(const Setup& setup);
// In place, and not switched off by the mode. In "report" mode an adapter runs, and so counts.
Result<void> require_in_force(const Setup& setup, Mode mode);

// Has a child do the check, because a scheduler's files are often on a shared file system that can hang.
Result<void> check_in_time(const std::function<Result<void>()>& check);

}  // namespace gpufence
