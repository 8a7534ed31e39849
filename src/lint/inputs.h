// Which files lint reads: those that the user named, or this node's own.
#pragma once

#include "base/result.h"
#include "schedulers/linter.h"

namespace gpufence::lint {

// With no operands, this node's files. Operands that have no kind of file in common make one site, so that
// a scheduler's file and sshd's PAM file can be named apart. Fails on an operand that has nothing to check.
Result<std::vector<SiteFiles>> find_sites(const std::vector<std::string>& operands);

}  // namespace gpufence::lint
