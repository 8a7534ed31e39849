// What the fuzz targets share. A target takes any bytes, and throws where a property does not hold.
#pragma once

#include <span>

#include "base/result.h"
#include "node/node.h"

namespace gpufence::fuzz {

struct Target {
  const char* name;  // also its folder under seeds/
  void (*run)(std::string_view input);
  const char* sources;  // patterns under src/; the words that those files look for become its dictionary
};
std::span<const Target> targets();

void require(bool holds, const char* property);
void require_printable(std::string_view shown);

// Whether there is a value. If not, the message must be fit to show.
template <typename T>
bool succeeded(const Result<T>& result) {
  if (result) return true;
  require(!result.error().message.empty(), "an error says what happened");
  require_printable(result.error().describe());
  return false;
}

// An input that stands for several texts has a line "----" between them. Missing ones are empty.
std::vector<std::string> parts_of(std::string_view input, size_t count);

// Writes the parts of `input` to these names, in a folder of the target's own, and returns that folder.
// The folders are under TMPDIR, and are removed at exit.
std::string write_files(const char* target, const std::vector<std::string>& names, std::string_view input);

// Four of NVIDIA's GPUs (the first out of reach, the last with two MIG instances), and one of AMD's.
const Node& sample_node();

}  // namespace gpufence::fuzz
