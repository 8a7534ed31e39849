#include "doctor/root.h"

#include "base/text.h"

namespace gpufence::doctor {

namespace {

bool only_root_writes(const std::string& path) {
  constexpr uid_t kNobody = 65534;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  if (status.st_uid != 0 && (status.st_uid != kNobody ||
                             has_text(read_file("/proc/self/uid_map").value_or("4294967295"), "4294967295")))
    return false;
  const bool is_sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
  return S_ISLNK(status.st_mode) || is_sticky || (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

std::optional<std::string> Root::resolve(std::string_view path) const {
  return walk(path, nullptr);
}

bool Root::is_roots_alone(std::string_view path) const {
  // Anyone may add a file to a sticky folder, so one may only be passed through.
  const auto last = path.starts_with('/') && walk(path, only_root_writes) ? status(path) : std::nullopt;
  return last && (last->st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::optional<std::string> Root::walk(std::string_view path, bool (*may_pass)(const std::string&)) const {
  constexpr int kMostLinks = 40;  // as in the kernel
  std::string done;
  std::string rest = path.starts_with('/') ? std::string(path) : text("{}/{}", working_folder_, path);
  for (int links = 0; !rest.empty();) {
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == "..") done.resize(done.empty() ? 0 : done.rfind('/'));
    if (name.empty() || name == "." || name == "..") continue;
    const std::string step = text("{}{}/{}", prefix_, done, name);
    if (may_pass != nullptr && !may_pass(step)) return std::nullopt;
    const Result<std::string> link = read_link(step);
    if (!link) {
      if (link.error().code != EINVAL) return std::nullopt;
      done += "/" + name;
      continue;
    }
    if (++links > kMostLinks) return std::nullopt;
    if (link->starts_with('/')) done.clear();
    rest = text("{}/{}", *link, rest);
  }
  return done.empty() ? "/" : done;
}

std::optional<struct stat> Root::status(std::string_view path) const {
  const std::optional<std::string> file = resolve(path);
  struct stat found {};
  if (!file || lstat((prefix_ + *file).c_str(), &found) != 0) return std::nullopt;
  return found;
}

std::optional<std::string> Root::read(std::string_view path, size_t most) const {
  const std::optional<std::string> file = resolve(path);
  if (!file) return std::nullopt;
  // O_PATH calls no driver, and pins the file, so it cannot be swapped for a device after the check.
  const Result<Fd> pinned = open_file(prefix_ + *file, O_PATH | O_NOFOLLOW);
  struct stat found {};
  if (!pinned || fstat(pinned->get(), &found) != 0 || !S_ISREG(found.st_mode)) return std::nullopt;
  const Result<Fd> opened = open_file(text("/proc/self/fd/{}", pinned->get()), O_RDONLY | O_NONBLOCK);
  if (!opened) return std::nullopt;
  std::string content(std::min(most, static_cast<size_t>(found.st_size)), '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(::read(opened->get(), content.data(), content.size()));
  if (count < 0) return std::nullopt;
  content.resize(count);
  return content;
}

std::vector<std::string> Root::names(std::string_view folder) const {
  const std::optional<std::string> found = resolve(folder);
  return found ? names_in(prefix_ + *found).value_or({}) : std::vector<std::string>();
}

std::string_view Root::original_name(std::string_view file) const {
  std::string_view origin = file;
  for (const std::string_view mount : lines(mounts_)) {
    const auto fields = split(mount, ' ');
    if (fields.size() > 4 && fields[4] == file) origin = fields[3];
  }
  return base_name(origin);
}

}  // namespace gpufence::doctor
