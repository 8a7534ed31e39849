#include "formats/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>

namespace gpufence {
namespace {

// Zeroes where the file is too short.
template <typename T>
T record_at(std::string_view bytes, uint64_t offset) {
  T record{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof record)
    std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

}  // namespace

std::optional<uint32_t> exported_number(std::string_view library, std::string_view name) {
  if (!library.starts_with(ELFMAG "\2")) return std::nullopt;
  const auto header = record_at<Elf64_Ehdr>(library, 0);
  const auto section = [&](size_t index) {
    return record_at<Elf64_Shdr>(library, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  size_t index = 0;
  while (index < header.e_shnum && section(index).sh_type != SHT_DYNSYM) ++index;
  if (index == header.e_shnum) return std::nullopt;
  const Elf64_Shdr table = section(index);
  const std::string wanted = std::string(name) + '\0';
  for (uint64_t at = 0; at < std::min<uint64_t>(table.sh_size, library.size()); at += sizeof(Elf64_Sym)) {
    const auto symbol = record_at<Elf64_Sym>(library, table.sh_offset + at);
    const uint64_t named_at =
        std::min<uint64_t>(section(table.sh_link).sh_offset + symbol.st_name, library.size());
    if (symbol.st_shndx == SHN_UNDEF || !library.substr(named_at).starts_with(wanted)) continue;
    const Elf64_Shdr home = section(symbol.st_shndx);
    return record_at<uint32_t>(library, home.sh_offset + symbol.st_value - home.sh_addr);
  }
  return std::nullopt;
}

}  // namespace gpufence
