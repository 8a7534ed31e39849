#include "fence/descriptors.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/descriptors.h"
#include "base/files.h"
#include "fence/dev_survey.h"

namespace gpufence {
namespace {

// A command that starts without a standard descriptor would mistake the first file that it opens for it.
Result<void> drop(int fd) {
  if (fd > STDERR_FILENO) {
    if (fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) return fail_errno("cannot close descriptor {}", fd);
    return {};
  }
  const Fd null = TRY(open_file("/dev/null", O_RDWR));
  if (dup2(null.get(), fd) < 0) return fail_errno("cannot close descriptor {}", fd);
  return {};
}

}  // namespace

Result<void> drop_closed_descriptors(const Plan& plan, FenceKind fence) {
  const std::vector<int> descriptors = TRY(open_descriptors());
  for (const int fd : descriptors) {
    struct stat status {};
    if (fstat(fd, &status) != 0) {
      if (errno == EBADF) continue;  // the listing's own
      return fail_errno("cannot examine descriptor {}", fd);
    }
    if (S_ISCHR(status.st_mode) && plan.closes({major(status.st_rdev), minor(status.st_rdev)})) TRY(drop(fd));
    if (S_ISDIR(status.st_mode) && fence == FenceKind::private_dev &&
        is_rebuilt_folder(TRY(read_link(text("/proc/self/fd/{}", fd))))) {
      TRY(drop(fd));
    }
  }
  return {};
}

}  // namespace gpufence
