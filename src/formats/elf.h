// Reading a shared library without loading it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpufence {

// The value of a 32-bit variable that a 64-bit shared library exports, from the content of its file.
std::optional<uint32_t> exported_number(std::string_view library, std::string_view name);

}  // namespace gpufence
