#include "base/files.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>

namespace gpufence {

Result<Fd> open_file(const std::string& path, int flags, int at) {
  Fd fd(openat(at, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, 0600));
  if (!fd) return fail_errno("cannot open {}", path);
  return fd;
}

Result<Fd> open_directory(const std::string& path, int at) {
  return open_file(path, O_RDONLY | O_DIRECTORY, at);
}

Result<std::string> read_all(int fd, size_t limit) {
  std::string content;
  std::array<char, 4096> buffer;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return Error{errno_text(errno), {}, errno};
    if (count == 0) return content;
    content.append(buffer.data(), count);
    if (content.size() > limit)
      return fail("it is larger than the limit of {} bytes", limit).with_code(EFBIG);
  }
}

Result<std::string> read_file(const std::string& path, size_t limit, int at) {
  const Fd fd(openat(at, path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!fd) return fail_errno("cannot read {}", path);
  Result<std::string> content = read_all(fd.get(), limit);
  if (!content) return content.take_error().context(text("cannot read {}", path));
  return content;
}

Result<std::string> read_link(const std::string& path, int at) {
  std::array<char, PATH_MAX> buffer;
  const ssize_t length = readlinkat(at, path.c_str(), buffer.data(), buffer.size());
  if (length < 0) return fail_errno("cannot read the link {}", path);
  return std::string(buffer.data(), length);
}

Result<void> write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, content.data(), content.size()));
    if (count < 0) return Error{errno_text(errno), {}, errno};
    content.remove_prefix(count);
  }
  return {};
}

Result<void> write_existing(const std::string& path, std::string_view content, int at) {
  const Fd fd = TRY(open_file(path, O_WRONLY, at));
  if (auto written = write_all(fd.get(), content); !written) {
    return written.take_error().context(text("cannot write {}", path));
  }
  return {};
}

Result<void> replace_file(int directory, const std::string& name, std::string_view content, mode_t mode) {
  const std::string draft = text(".{}.{}", name, getpid());
  unlinkat(directory, draft.c_str(), 0);
  const auto write_and_rename = [&]() -> Result<void> {
    const Fd fd(openat(directory, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!fd) return Error{errno_text(errno), {}, errno};
    TRY(write_all(fd.get(), content));
    if (fchmod(fd.get(), mode) != 0 || renameat(directory, draft.c_str(), directory, name.c_str()) != 0) {
      return Error{errno_text(errno), {}, errno};
    }
    return {};
  };
  Result<void> replaced = write_and_rename();
  if (replaced) return {};
  unlinkat(directory, draft.c_str(), 0);
  return replaced.take_error().context(text("cannot write {}", name));
}

Result<void> make_directories(const std::string& path, mode_t mode) {
  if (path.empty() || exists(path)) return {};
  TRY(make_directories(std::string(parent_path(path)), mode));
  if (mkdir(path.c_str(), mode) != 0) {
    if (errno == EEXIST) return {};
    return fail_errno("cannot make {}", path);
  }
  if (chmod(path.c_str(), mode) != 0) return fail_errno("cannot set the mode of {}", path);
  return {};
}

Result<std::vector<DirectoryEntry>> list_directory(const std::string& path, int at) {
  Result<std::vector<DirectoryEntry>> entries = list_directory(TRY(open_directory(path, at)));
  if (!entries) return entries.take_error().context(text("cannot list {}", path));
  return entries;
}

Result<std::vector<DirectoryEntry>> list_directory(const Fd& directory) {
  std::vector<DirectoryEntry> entries;
  alignas(dirent64) std::array<char, 8192> buffer;
  while (true) {
    const long size = syscall(SYS_getdents64, directory.get(), buffer.data(), buffer.size());
    if (size < 0) return Error{errno_text(errno), {}, errno};
    if (size == 0) return entries;
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + offset);
      offset += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      unsigned char type = entry->d_type;
      struct stat status {};
      if (type == DT_UNKNOWN && fstatat(directory.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        type = static_cast<unsigned char>(IFTODT(status.st_mode));
      }
      entries.push_back({std::string(name), type});
    }
  }
}

Result<std::vector<std::string>> names_in(const std::string& path, int at) {
  std::vector<std::string> names;
  auto entries = list_directory(path, at);
  if (!entries && entries.error().code == ENOENT) return names;
  if (!entries) return entries.take_error();
  for (DirectoryEntry& entry : *entries) names.push_back(std::move(entry.name));
  std::sort(names.begin(), names.end());
  return names;
}

bool exists(const std::string& path, int at) {
  struct stat status {};
  return fstatat(at, path.c_str(), &status, 0) == 0;
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string_view parent_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return "";
  return path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace gpufence
