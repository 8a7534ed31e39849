// gpufence-probe [PATH...]: really opens each device node (by default, every GPU's) and prints those that
// the kernel permits, on one line. It shares no code with gpufence, so that it can judge it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A node with no driver behind it gives ENXIO or ENODEV, but only once every permission check has passed.
static int permitted(const char* path) {
  const int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (fd < 0) return errno == ENXIO || errno == ENODEV;
  close(fd);
  return 1;
}

static int by_name(const void* left, const void* right) {
  return strverscmp(*(char* const*)left, *(char* const*)right);
}

int main(int argc, char** argv) {
  char** paths = argv + 1;
  size_t count = (size_t)argc - 1;
  glob_t found = {0};
  if (count == 0) {
    glob("/dev/{nvidia[0-9]*,nvidia-caps/*,dri/card*,dri/renderD*}", GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    paths = found.gl_pathv;
    count = found.gl_pathc;
  }
  if (count > 0) qsort((void*)paths, count, sizeof *paths, by_name);

  const char* separator = "";
  for (size_t i = 0; i < count; ++i) {
    if (!permitted(paths[i])) continue;
    printf("%s%s", separator, strncmp(paths[i], "/dev/", 5) == 0 ? paths[i] + 5 : paths[i]);
    separator = " ";
  }
  globfree(&found);
  return puts("") < 0 || fflush(stdout) != 0;
}
