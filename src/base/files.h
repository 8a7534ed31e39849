// Reading and writing files. Every descriptor is close-on-exec; every Error names the path and has its errno.
// `at` is a directory descriptor that a relative path starts from.
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

inline constexpr size_t kDefaultFileLimit = size_t{16} << 20;

Result<Fd> open_file(const std::string& path, int flags, int at = AT_FDCWD);
Result<Fd> open_directory(const std::string& path, int at = AT_FDCWD);

// Never waits on a FIFO. Fails with EFBIG past `limit` bytes.
Result<std::string> read_file(const std::string& path, size_t limit = kDefaultFileLimit, int at = AT_FDCWD);
Result<std::string> read_all(int fd, size_t limit = kDefaultFileLimit);
Result<std::string> read_link(const std::string& path, int at = AT_FDCWD);

Result<void> write_all(int fd, std::string_view content);
// One write to a file that exists, as /proc and cgroup files want it.
Result<void> write_existing(const std::string& path, std::string_view content, int at = AT_FDCWD);
// Readers see the old content or the new. Follows no link at `name`, and ignores the umask.
Result<void> replace_file(int directory, const std::string& name, std::string_view content, mode_t mode);
// Makes what is missing of `path` with exactly `mode`.
Result<void> make_directories(const std::string& path, mode_t mode);

struct DirectoryEntry {
  std::string name;
  unsigned char type;  // DT_DIR, DT_CHR, ...
};
// Without "." and "..", in the kernel's order.
Result<std::vector<DirectoryEntry>> list_directory(const std::string& path, int at = AT_FDCWD);
Result<std::vector<DirectoryEntry>> list_directory(const Fd& directory);
// As list_directory, sorted, and empty where the directory does not exist.
Result<std::vector<std::string>> names_in(const std::string& path, int at = AT_FDCWD);

bool exists(const std::string& path, int at = AT_FDCWD);
std::string_view base_name(std::string_view path);
std::string_view parent_path(std::string_view path);

}  // namespace gpufence
