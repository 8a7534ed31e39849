// Guessing what a mistyped word was meant to be.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpufence::cli {

// The known word that `typed` begins, or that a slip or two would turn into it. The first of equals wins.
std::optional<std::string> likely_meant(std::string_view typed, const std::vector<std::string>& known);

}  // namespace gpufence::cli
