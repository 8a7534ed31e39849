// HTCondor's USER_JOB_WRAPPER. It is started with the environment that the submit file asks for, in which
// LD_PRELOAD or LD_LIBRARY_PATH would run the job's code before the fence is set. So this part is linked
// statically, and only disarms the variables. condor-launch, beside it, does the work.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
  (void)argc;
  static const char kNext[] = "condor-launch";
  char path[PATH_MAX + sizeof kNext] = "";
  char* slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
  char** disarmed = with_prefix(variables);
  if (slash != NULL && disarmed != NULL) {
    stpcpy(slash + 1, kNext);
    execve(path, argv, disarmed);
  }
  perror("gpufence: cannot start condor-launch, which belongs beside condor-wrapper");
  free((void*)disarmed);
  return kLaunchFailed;
}
