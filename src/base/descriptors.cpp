#include "base/descriptors.h"

#include <array>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {

Result<Pipe> make_pipe() {
  std::array<int, 2> numbers{};
  if (pipe2(numbers.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  Pipe ends{Fd(numbers[0]), Fd(numbers[1])};
  if (!lift_above_standard(ends.out) || !lift_above_standard(ends.in))
    return fail_errno("cannot make a pipe");
  return ends;
}

Result<std::vector<int>> open_descriptors() {
  std::vector<int> descriptors;
  const std::vector<DirectoryEntry> entries = TRY(list_directory("/proc/self/fd"));
  for (const DirectoryEntry& entry : entries) {
    if (const auto fd = parse_number<int>(entry.name)) descriptors.push_back(*fd);
  }
  return descriptors;
}

void close_descriptors(int first, int kept) {
  for (const int fd : open_descriptors().value_or({})) {
    if (fd >= first && fd != kept) close(fd);
  }
}

}  // namespace gpufence
