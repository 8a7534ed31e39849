// The file system as some process sees it. Paths and symbolic links stay inside its root, and only regular
// files are ever opened, so a FIFO cannot block and a link to a GPU cannot wake it.
#pragma once

#include <sys/stat.h>

#include "base/files.h"

namespace gpufence::doctor {

class Root {
 public:
  // `prefix` leads to the root from the caller's own; it is empty where they are the same.
  // `mounts` is the text of the process's mountinfo.
  Root(std::string prefix, std::string working_folder, std::string mounts = "")
      : prefix_(std::move(prefix)), working_folder_(std::move(working_folder)), mounts_(std::move(mounts)) {}

  const std::string& prefix() const { return prefix_; }
  // The absolute path inside the root, with no link in it. None where it leads nowhere.
  std::optional<std::string> resolve(std::string_view path) const;
  std::optional<struct stat> status(std::string_view path) const;
  bool has(std::string_view path) const { return resolve(path).has_value(); }
  // Whether nobody but root can change where the path leads, or what is there. Inside a user namespace, the
  // machine's root shows as nobody.
  bool is_roots_alone(std::string_view path) const;
  const std::string& working_folder() const { return working_folder_; }
  // The first `most` bytes of a regular file.
  std::optional<std::string> read(std::string_view path, size_t most) const;
  // Sorted; empty where the folder cannot be listed.
  std::vector<std::string> names(std::string_view folder) const;
  // The name of a resolved path's file; for one that is mounted there, the name that it has where it came
  // from.
  std::string_view original_name(std::string_view file) const;

 private:
  // As `resolve`. Gives up where `may_pass` refuses a folder, link or file on the way.
  std::optional<std::string> walk(std::string_view path, bool (*may_pass)(const std::string&)) const;

  std::string prefix_;
  std::string working_folder_;
  std::string mounts_;
};

}  // namespace gpufence::doctor
