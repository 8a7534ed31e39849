// Every linter: the schedulers', the container runtimes', and the one for gpufence's own settings.
#pragma once

#include "schedulers/linter.h"

namespace gpufence::lint {

std::vector<const Linter*> linters();

extern const Linter kContainerLinter;
extern const Linter kOwnLinter;

// Both may be called config.toml.
extern const KnownFile kToolkitConfig;
extern const KnownFile kOwnConfig;
bool has_our_settings(const std::string& path);

}  // namespace gpufence::lint
