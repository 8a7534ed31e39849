// The first half of every program that a scheduler starts for a job, each of which is a link to this one. It
// often gets the environment that the job asked for, in which LD_PRELOAD or LD_LIBRARY_PATH would run the
// job's code as root, or before the fence is set. So this half is linked statically, and only disarms the
// variables. hook-launch, beside it, does the work.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "job_environment.h"

enum { kLaunchFailed = 125 };

// The new list and its strings are one block.
static char** with_prefix(char** variables) {
  const size_t prefix_size = sizeof GPUFENCE_JOB_VARIABLE_PREFIX - 1;
  size_t count = 0;
  size_t bytes = 0;
  for (; variables[count] != NULL; ++count) bytes += prefix_size + strlen(variables[count]) + 1;
  char** list = (char**)malloc((count + 1) * sizeof(char*) + bytes);
  if (list == NULL) return NULL;
  char* next = (char*)(list + count + 1);
  for (size_t i = 0; i < count; ++i) {
    list[i] = next;
    next = stpcpy(stpcpy(next, GPUFENCE_JOB_VARIABLE_PREFIX), variables[i]) + 1;
  }
  list[count] = NULL;
  return list;
}

int main(int argc, char** argv, char** variables) {
  static const char kNext[] = "hook-launch";
  char path[PATH_MAX + sizeof kNext] = "";
  char* slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
  char** disarmed = with_prefix(variables);
  char** words = (char**)calloc((size_t)argc + 2, sizeof(char*));
  if (slash != NULL && disarmed != NULL && words != NULL) {
    // The link's name says which hook this is. Some schedulers put other text in argv[0].
    words[0] = (char*)getauxval(AT_EXECFN);  // NOLINT(performance-no-int-to-ptr)
    for (int i = 0; i < argc; ++i) words[i + 1] = argv[i];
    stpcpy(slash + 1, kNext);
    execve(path, words, disarmed);
  }
  perror("gpufence: cannot start hook-launch, which belongs beside this program");
  free((void*)words);
  free((void*)disarmed);
  return kLaunchFailed;
}
