// Preloaded, it has the kernel seem to know none of the helpers that tell a device program of a process or a
// cgroup. A seccomp filter, as in old-kernel, cannot see which helpers a program calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <sys/syscall.h>

static int calls_newer_helper(const union bpf_attr* request) {
  const struct bpf_insn* steps = (const struct bpf_insn*)request->insns;
  for (unsigned i = 0; i < request->insn_cnt; ++i) {
    if (steps[i].code == (BPF_JMP | BPF_CALL) && steps[i].imm != BPF_FUNC_map_lookup_elem &&
        steps[i].imm != BPF_FUNC_get_current_uid_gid)
      return 1;
  }
  return 0;
}

long syscall(long number, ...) {
  long words[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_bpf && (int)words[0] == BPF_PROG_LOAD && calls_newer_helper((union bpf_attr*)words[1])) {
    errno = EINVAL;
    return -1;
  }
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
