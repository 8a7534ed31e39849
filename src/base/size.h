// Amounts of memory as people type and read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace gpufence {

// Bytes, from a number and a unit: "10G", "1.5g", "512MiB", "80GB". Every unit is a power of 1024, as in
// nvidia-smi. Never 0, and it fits an int64_t.
Result<uint64_t> parse_size(std::string_view input);

// In the largest unit that it fills, with at most one decimal: "10G", "1.5G", "512M".
std::string size_text(uint64_t bytes);

}  // namespace gpufence
