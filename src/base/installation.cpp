#include "base/installation.h"

#include "base/files.h"

namespace gpufence {

Result<std::string> own_program() {
  constexpr std::string_view kReplaced = " (deleted)";  // by an upgrade
  std::string path = TRY(read_link("/proc/self/exe"));
  if (path.ends_with(kReplaced)) path.resize(path.size() - kReplaced.size());
  return path;
}

Result<std::string> installed_path(std::string_view relative) {
  const std::string program = TRY(own_program());
  const std::string_view prefix = parent_path(parent_path(program));
  return text("{}/{}", prefix == "/" ? "" : prefix, relative);
}

}  // namespace gpufence
