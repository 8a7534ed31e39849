#include "node/memo.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"

namespace gpufence {
namespace {

constexpr size_t kSizeLimit = size_t{1} << 20;

std::string path_of(std::string_view name, uid_t uid) {
  return uid == 0 ? text("/run/gpufence/{}.json", name) : text("/dev/shm/gpufence.{}.{}", name, uid);
}

// Only root can make a file in /run/gpufence, but anyone can take a name in /dev/shm.
Result<Json> read_memo(std::string_view name, uid_t uid) {
  const Fd file = TRY(open_file(path_of(name, uid), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || (uid != 0 && status.st_uid != uid))
    return Json();
  return parse_json(TRY(read_all(file.get(), kSizeLimit)));
}

Result<void> write_memo(const std::string& path, const Json& memo) {
  const std::string folder(parent_path(path));
  if (geteuid() == 0) TRY(make_directories(folder, 0755));
  return replace_file(TRY(open_directory(folder)).get(), std::string(base_name(path)), one_line(memo), 0644);
}

}  // namespace

Json recall_roots(std::string_view name) {
  return read_memo(name, 0).value_or({});
}

Json recall_own(std::string_view name) {
  return read_memo(name, geteuid()).value_or({});
}

void remember(std::string_view name, const Json& memo) {
  static_cast<void>(write_memo(path_of(name, geteuid()), memo));
}

}  // namespace gpufence
