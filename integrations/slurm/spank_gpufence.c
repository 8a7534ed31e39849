// The SPANK plugin. Slurm loads only a plugin that was compiled for its own release, so this is the least
// that can be: it hands each callback to the library beside it. It loads that library only in the prolog, the
// epilog and a task's own process, never in slurmd, slurmstepd, srun or sbatch.
//
// It belongs in plugstack.conf as `optional`, because a `required` plugin that is stale or missing stops
// slurmd and every command. Slurm ignores an optional plugin's errors, so a task that cannot be fenced is
// ended here.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <slurm/spank.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpufence_slurm.h"

SPANK_PLUGIN(gpufence, 1)

enum { kLaunchFailed = 125 };

static int is_accepted;
// These two are set only in a task's process.
static const struct gpufence_slurm* task_library;
static char task_fault[PATH_MAX + 256];

// Slurm calls this once the release has matched.
int init(void) {
  is_accepted = 1;
  return 0;
}

// Slurm passes over a stale optional plugin in silence, but it does have to open and close it.
__attribute__((destructor)) static void complain_if_stale(void) {
  if (is_accepted || getuid() != 0) return;
  slurm_error(
      "gpufence: jobs are NOT fenced: spank_gpufence.so was built for Slurm %u.%02u, and this is another "
      "release; 'gpufence setup slurm' shows the command that rebuilds it",
      SLURM_VERSION_MAJOR(plugin_version), SLURM_VERSION_MINOR(plugin_version));
}

// An absent file is no fault: removing the package must not fail every job.
static const struct gpufence_slurm* not_found(const char* path, char* fault, size_t size) {
  if (errno == ENOENT) {
    slurm_error("gpufence: jobs are NOT fenced: %s is missing", path);
  } else {
    snprintf(fault, size, "cannot reach %s: %s", path, strerror(errno));
  }
  return NULL;
}

static const struct gpufence_slurm* load_library(char* fault, size_t size) {
  Dl_info self;
  char folder[PATH_MAX];
  char path[PATH_MAX + sizeof GPUFENCE_SLURM_LIBRARY];
  const char* plugin = dladdr(&is_accepted, &self) != 0 ? self.dli_fname : "spank_gpufence.so";
  if (realpath(plugin, folder) == NULL) return not_found(plugin, fault, size);
  *strrchr(folder, '/') = '\0';
  snprintf(path, sizeof path, "%s/%s", folder, GPUFENCE_SLURM_LIBRARY);
  if (access(path, F_OK) != 0) return not_found(path, fault, size);
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const struct gpufence_slurm* calls = library != NULL ? dlsym(library, GPUFENCE_SLURM_SYMBOL) : NULL;
  if (calls == NULL) snprintf(fault, size, "%s", dlerror());
  return calls;
}

// An error from the prolog or the epilog would drain the node.
static int run_job_script(spank_t spank, int is_prolog) {
  uint32_t job = 0;
  uid_t uid = 0;
  char fault[sizeof task_fault] = "";
  const struct gpufence_slurm* library = load_library(fault, sizeof fault);
  if (fault[0] != '\0') slurm_error("gpufence: %s", fault);
  if (library == NULL || spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS) return 0;
  if (!is_prolog) {
    library->epilog(job);
  } else if (spank_get_item(spank, S_JOB_UID, &uid) == ESPANK_SUCCESS) {
    library->prolog(job, uid);
  }
  return 0;
}

int slurm_spank_job_prolog(spank_t spank, int argc, char** argv) {
  (void)argc, (void)argv;
  return run_job_script(spank, 1);
}

int slurm_spank_job_epilog(spank_t spank, int argc, char** argv) {
  (void)argc, (void)argv;
  return run_job_script(spank, 0);
}

int slurm_spank_task_init_privileged(spank_t spank, int argc, char** argv) {
  (void)argc, (void)argv;
  uint32_t job = 0;
  uint32_t step = 0;
  uid_t uid = 0;
  int task = 0;
  char** environment = NULL;
  task_library = load_library(task_fault, sizeof task_fault);
  if (task_library == NULL) return 0;
  if (spank_get_item(spank, S_JOB_ID, &job) != ESPANK_SUCCESS ||
      spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS ||
      spank_get_item(spank, S_JOB_UID, &uid) != ESPANK_SUCCESS ||
      spank_get_item(spank, S_TASK_ID, &task) != ESPANK_SUCCESS ||
      spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS) {
    snprintf(task_fault, sizeof task_fault, "Slurm did not say which task this is");
    return 0;
  }
  task_library->fence_task(job, uid, step, task, environment);
  return 0;
}

static int set_variable(void* spank, const char* name, const char* value) {
  return (value != NULL ? spank_setenv(spank, name, value, 1) : spank_unsetenv(spank, name)) !=
         ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
  (void)argc, (void)argv;
  char** environment = NULL;
  if (task_fault[0] != '\0') {
    dprintf(STDERR_FILENO, "gpufence: this task was not started: %s\n  tell the administrator\n", task_fault);
    _exit(kLaunchFailed);
  }
  if (task_library == NULL) return 0;
  spank_get_item(spank, S_JOB_ENV, &environment);
  if (task_library->start_task(environment, set_variable, spank) != 0) _exit(kLaunchFailed);
  return 0;
}
