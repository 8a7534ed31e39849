// Folding names into a list with ranges, which the schedulers and the parallel shells take back.
#pragma once

#include <string>
#include <vector>

namespace gpufence::summary {

// "login,n[01-03,07]". Each name once, in order.
std::string host_list(const std::vector<std::string>& names);

}  // namespace gpufence::summary
