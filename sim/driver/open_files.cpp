#include "open_files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

namespace gpufence::sim {
namespace {

struct File {
  std::string path;
  dev_t device;
  ino_t inode;
};

struct Table {
  std::mutex lock;
  std::map<int, File> files;
};

// Never destroyed, because the libraries still call while the process exits.
Table& table() {
  static auto* const the_table = new Table;
  return *the_table;
}

// Nothing here sees a close, so a descriptor counts only while it is still the same file.
bool is_still(int fd, const File& file) {
  struct stat now {};
  return fstat(fd, &now) == 0 && now.st_dev == file.device && now.st_ino == file.inode;
}

}  // namespace

int open_in_memory(const char* path, off_t size) {
  const int fd = memfd_create("gpu", MFD_CLOEXEC);
  struct stat made {};
  if (fd < 0 || ftruncate(fd, size) != 0 || fstat(fd, &made) != 0) return -1;
  const std::lock_guard held(table().lock);
  table().files[fd] = {path, made.st_dev, made.st_ino};
  return fd;
}

bool is_open_as(int fd, std::string_view prefix) {
  const std::lock_guard held(table().lock);
  const auto found = table().files.find(fd);
  return found != table().files.end() && found->second.path.starts_with(prefix) &&
         is_still(fd, found->second);
}

bool has_open(const std::string& path) {
  const std::lock_guard held(table().lock);
  return std::ranges::any_of(table().files, [&](const auto& file) {
    return file.second.path == path && is_still(file.first, file.second);
  });
}

}  // namespace gpufence::sim
