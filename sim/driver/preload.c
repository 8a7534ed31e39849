// Loaded into every process on a simulated NVIDIA node, so it is small and does nothing until one of NVIDIA's
// libraries opens a device node. That open goes to the kernel like any other, and only ENXIO ("permitted, but
// no driver") is handed to the stand-in driver. So the fence's verdict, and what the libraries make of it,
// are real.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"

#define EXPORTED __attribute__((visibility("default")))

static const struct StandInDriver* _Atomic driver;

// Any other caller gets the kernel's own answer, which is what tests of the fence look at.
static bool is_nvidia_code(const void* address) {
  Dl_info found;
  if (dladdr(address, &found) == 0) return false;
  return strstr(found.dli_fname, "libcuda.so") != NULL || strstr(found.dli_fname, "libnvidia-ml.so") != NULL;
}

static int open_in_driver(const char* path) {
  void* library = dlopen(STAND_IN_FOLDER "/driver.so", RTLD_NOW);
  if (library != NULL) driver = dlsym(library, "gpufence_stand_in_driver");
  errno = ENXIO;
  return driver != NULL ? driver->open(path) : -1;
}

EXPORTED int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const int fd = openat(AT_FDCWD, path, flags, mode);
  if (fd >= 0 || errno != ENXIO || strncmp(path, "/dev/nvidia", strlen("/dev/nvidia")) != 0) return fd;
  if (is_nvidia_code(__builtin_return_address(0))) return open_in_driver(path);
  errno = ENXIO;
  return -1;
}

EXPORTED int open64(const char* path, int flags, ...) __attribute__((alias("open")));

EXPORTED int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (driver != NULL && driver->owns(fd)) return driver->ioctl(request, argument);
  return (int)syscall(SYS_ioctl, fd, request, argument);
}
