// The interface between spank_gpufence.so, which is built for one Slurm release, and libgpufence_slurm.so,
// which knows no Slurm header. A site's plugin can be older than its library, so a change needs a new name.
#ifndef GPUFENCE_SLURM_H
#define GPUFENCE_SLURM_H

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): C includes this too

#define GPUFENCE_SLURM_LIBRARY "libgpufence_slurm.so"
#define GPUFENCE_SLURM_SYMBOL "gpufence_slurm_v1"

struct gpufence_slurm {
  // These two log what goes wrong, and never fail.
  void (*prolog)(uint32_t job, uint32_t uid);
  void (*epilog)(uint32_t job);
  // In a task's process, as root. Keeps the outcome for start_task, when the user's stderr is there.
  void (*fence_task)(uint32_t job, uint32_t uid, uint32_t step, int local_task, char** environment);
  // In the same process, as the user. `set` gets a null value to unset a name, and returns 0 on success.
  // Unless this returns 0, it has said why on stderr, and the task must not run.
  int (*start_task)(char** environment, int (*set)(void* context, const char* name, const char* value),
                    void* context);
};

#endif
