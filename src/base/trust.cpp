#include "base/trust.h"

#include <sys/stat.h>

#include "base/files.h"

namespace gpufence {
namespace {

// In a user namespace root's files show as nobody's. /proc is always root's, so it tells what root looks
// like.
Result<void> require_root_only(int fd, const std::string& path) {
  struct stat status {};
  struct stat proc {};
  if (fstat(fd, &status) != 0 || stat("/proc", &proc) != 0) return fail_errno("cannot examine {}", path);
  if (status.st_uid != proc.st_uid || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return fail("{} can be written by someone other than root, so it is not trusted", path).with_code(EPERM);
  }
  return {};
}

}  // namespace

Result<Fd> open_trusted(const std::string& folder) {
  Fd directory = TRY(open_file(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  TRY(require_root_only(directory.get(), folder));
  return directory;
}

Result<std::string> read_trusted(int directory, const std::string& folder, const std::string& name,
                                 size_t limit) {
  const std::string path = text("{}/{}", folder, name);
  const Fd file(openat(directory, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) return fail_errno("cannot read {}", path);
  TRY(require_root_only(file.get(), path));
  Result<std::string> content = read_all(file.get(), limit);
  if (!content) return content.take_error().context(text("the record {} is damaged", path));
  return content;
}

}  // namespace gpufence
