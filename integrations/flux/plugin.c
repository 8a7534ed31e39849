// A plugin for Flux's job shell. It puts flux-starter, and the ids of the job's GPUs on this node, before
// each task's command. The few calls that it needs are declared here, so that it builds without Flux.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#endif
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef int (*Handler)(void* plugin, const char* topic, void* arguments, void* data);
int flux_plugin_set_name(void* plugin, const char* name);
int flux_plugin_add_handler(void* plugin, const char* topic, Handler handler, void* data);
void* flux_plugin_get_shell(void* plugin);
int flux_shell_rank_info_unpack(void* shell, int rank, const char* format, ...);
void* flux_shell_current_task(void* shell);
void* flux_shell_task_cmd(void* task);
int flux_cmd_argv_insert(void* command, int position, const char* word);

enum { kThisRank = -1 };
static char starter[PATH_MAX];

// The shell fails the job if this fails.
static int wrap_task(void* plugin, const char* topic, void* arguments, void* data) {
  (void)topic;
  (void)arguments;
  (void)data;
  void* shell = flux_plugin_get_shell(plugin);
  void* command = flux_shell_task_cmd(flux_shell_current_task(shell));
  const char* gpus = "";
  if (flux_shell_rank_info_unpack(shell, kThisRank, "{s:{s?s}}", "resources", "gpus", &gpus) < 0) return -1;
  if (flux_cmd_argv_insert(command, 0, gpus[0] != '\0' ? gpus : "-1") < 0) return -1;
  return flux_cmd_argv_insert(command, 0, starter);
}

__attribute__((visibility("default"))) int flux_plugin_init(void* plugin) {
  Dl_info self;
  const char* slash = dladdr(starter, &self) != 0 ? strrchr(self.dli_fname, '/') : NULL;
  if (slash == NULL) return -1;
  const int length = snprintf(starter, sizeof starter, "%.*s/../../libexec/gpufence/flux-starter",
                              (int)(slash - self.dli_fname), self.dli_fname);
  if (length < 0 || (size_t)length >= sizeof starter || flux_plugin_set_name(plugin, "gpufence") < 0)
    return -1;
  return flux_plugin_add_handler(plugin, "task.init", wrap_task, NULL);
}
