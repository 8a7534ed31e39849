#include "schedulers/slurm/plugstack.h"

#include <glob.h>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

// Only the part that the file gives is a pattern: the folder that it is found in may have a [ in its name.
std::vector<std::string> matching_files(std::string_view pattern, const std::string& folder,
                                        const Sources& sources) {
  const size_t magic = pattern.find_first_of("*?[");
  if (magic == std::string_view::npos) return {sources.locate(pattern, folder)};
  const size_t slash = pattern.rfind('/', magic);
  std::string start =
      slash == std::string_view::npos ? folder : sources.locate(folder_of(pattern.substr(0, magic)), folder);
  std::string escaped;
  for (const char c : start) escaped += c == '/' ? "/" : text("\\{}", c);
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(text("{}/{}", escaped, pattern.substr(slash + 1)).c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

std::optional<Fault> read_into(Plugstack& stack, const std::string& path, const Place& included_at,
                               Sources& sources) {
  if (is_absent(path) || exists(path + "/.")) return std::nullopt;
  return sources.read(path, included_at, [&](std::string_view content) -> std::optional<Fault> {
    Place place{path, 0};
    for (const std::string_view line : lines(content)) {
      ++place.line;
      const std::vector<std::string_view> parts = words(line.substr(0, line.find('#')));
      if (parts.size() < 2) continue;
      if (parts[0] == "required" || parts[0] == "optional") {
        stack.plugins.push_back(
            {place, std::string(base_name(parts[1])), parts[0] == "required", std::string(parts[1])});
      }
      if (parts[0] != "include") continue;
      for (const std::string& file : matching_files(parts[1], folder_of(path), sources)) {
        if (auto fault = read_into(stack, file, place, sources)) return fault;
      }
    }
    return std::nullopt;
  });
}

}  // namespace

Plugstack read_plugstack(const std::string& path, Sources& sources) {
  Plugstack stack;
  stack.fault = read_into(stack, path, {path, 0}, sources);
  return stack;
}

}  // namespace gpufence
