// Loaded into every process on a simulated node, so it is small and does nothing until one of a vendor's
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

static struct Route {
  const char* library;
  const char* symbol;
  const struct StandInDriver* _Atomic driver;
} routes[] = {{.library = "libcuda.so", .symbol = "gpufence_stand_in_nvidia"},
              {.library = "libnvidia-ml.so", .symbol = "gpufence_stand_in_nvidia"},
              {.library = "libhsakmt.so", .symbol = "gpufence_stand_in_amd"},
              {.library = "rocminfo", .symbol = "gpufence_stand_in_amd"}};
enum { kRouteCount = sizeof routes / sizeof routes[0] };

// Any other caller gets the kernel's own answer, which is what tests of the fence look at.
static const struct StandInDriver* driver_for(const void* caller) {
  Dl_info found;
  if (dladdr(caller, &found) == 0) return NULL;
  for (struct Route* route = routes; route < routes + kRouteCount; ++route) {
    if (strstr(found.dli_fname, route->library) == NULL) continue;
    void* library = dlopen(STAND_IN_FOLDER "/driver.so", RTLD_NOW);
    if (library != NULL) route->driver = dlsym(library, route->symbol);
    return route->driver;
  }
  return NULL;
}

EXPORTED int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  const int fd = openat(AT_FDCWD, path, flags, mode);
  if (fd >= 0 || errno != ENXIO) return fd;
  const struct StandInDriver* driver = driver_for(__builtin_return_address(0));
  errno = ENXIO;
  return driver != NULL ? driver->open(path) : -1;
}

EXPORTED int open64(const char* path, int flags, ...) __attribute__((alias("open")));

EXPORTED int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  for (const struct Route* route = routes; route < routes + kRouteCount; ++route) {
    const struct StandInDriver* driver = route->driver;
    if (driver != NULL && driver->owns(fd)) return driver->ioctl(request, argument);
  }
  return (int)syscall(SYS_ioctl, fd, request, argument);
}
