#include "fence/ssh_config.h"

#include <glob.h>
#include <sys/mount.h>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

constexpr int kDeepestInclude = 4;
constexpr size_t kSizeLimit = size_t{1} << 20;

std::vector<std::string> included_by(std::string_view config) {
  std::vector<std::string> paths;
  for (const std::string& pattern : ssh_include_patterns(config)) {
    glob_t found{};
    if (glob(pattern.c_str(), 0, nullptr, &found) != 0) continue;
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
  }
  return paths;
}

void cover_includes(std::string_view config, const std::string& copy, int depth) {
  for (const std::string& path : included_by(config)) {
    const Result<std::string> content = read_file(path, kSizeLimit);
    if (!content) continue;
    if (const Result<Fd> file = open_file(copy, O_WRONLY | O_CREAT | O_EXCL)) {
      if (write_all(file->get(), *content)) mount(copy.c_str(), path.c_str(), nullptr, MS_BIND, nullptr);
      unlink(copy.c_str());
    }
    if (depth < kDeepestInclude) cover_includes(*content, copy, depth + 1);
  }
}

}  // namespace

std::vector<std::string> ssh_include_patterns(std::string_view config) {
  constexpr std::string_view kKeyword = "include";
  std::vector<std::string> patterns;
  for (const std::string_view untrimmed : lines(config)) {
    const std::string_view line = trim(untrimmed);
    if (!equals_ignoring_case(line.substr(0, kKeyword.size()), kKeyword)) continue;
    for (const std::string_view word : words(line.substr(kKeyword.size()))) {
      std::string pattern(word);
      std::erase_if(pattern, [](char c) { return c == '"' || c == '='; });
      if (!pattern.empty()) patterns.push_back(pattern.starts_with('/') ? pattern : "/etc/ssh/" + pattern);
    }
  }
  return patterns;
}

void adopt_ssh_config(const std::string& scratch) {
  cover_includes(read_file("/etc/ssh/ssh_config", kSizeLimit).value_or(""), scratch + "/.ssh_config", 1);
}

}  // namespace gpufence
