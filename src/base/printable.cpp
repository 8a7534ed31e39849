#include "base/printable.h"

#include <algorithm>

#include "base/format.h"

namespace gpufence {
namespace {

// The length of the first character if a terminal would only display it, otherwise 0.
size_t harmless_length(std::string_view input) {
  const auto lead = static_cast<unsigned char>(input[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (input.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(input[i]);
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0xa0;
  const bool valid = code >= least && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !reorders ? length : 0;
}

}  // namespace

std::string printable(std::string_view input) {
  std::string safe;
  while (!input.empty()) {
    const size_t length = harmless_length(input);
    if (length > 0) {
      safe += input.substr(0, length);
    } else {
      safe += text("\\x{:02x}", static_cast<unsigned>(static_cast<unsigned char>(input[0])));
    }
    input.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

}  // namespace gpufence
