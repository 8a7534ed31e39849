// fmt's formatting, with its implementation compiled once (format.cpp) and linked statically.
#pragma once

// Without this, a debug build would need a symbol from fmt's shared library.
#define FMT_ASSERT(condition, message) static_cast<void>(0)
#if __has_include(<fmt/base.h>)
#include <fmt/base.h>
#else
#include <fmt/core.h>
#endif

#include <string>
#include <string_view>

namespace gpufence {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// Takes numbers and strings. Not named `format`, which would collide with std::format.
template <typename... Args>
std::string text(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace gpufence
