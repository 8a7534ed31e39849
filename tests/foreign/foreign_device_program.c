// foreign-device-program CGROUP none|override|multi DEVICE: attaches a cgroup v2 program that denies one
// character device, with those attach flags, as a scheduler would. It shares no code with gpufence.
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static int failed(const char* what) {
  perror(what);
  return 1;
}

int main(int argc, char** argv) {
  if (argc != 4 || access("/run/gpufence-sim", F_OK) != 0) {
    fputs("usage, inside gpufence-sim: foreign-device-program CGROUP none|override|multi DEVICE\n", stderr);
    return 2;
  }
  struct stat device;
  if (stat(argv[3], &device) != 0) return failed(argv[3]);
  const int cgroup = open(argv[1], O_RDONLY | O_DIRECTORY);
  if (cgroup < 0) return failed(argv[1]);

  const struct bpf_insn code[] = {
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 1},
      {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, 4, 0},
      {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 3, (int)major(device.st_rdev)},
      {BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, 8, 0},
      {BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 1, (int)minor(device.st_rdev)},
      {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
  };
  // Static, because the kernel wants every unused byte to be zero.
  static union bpf_attr load;
  static union bpf_attr attach;
  load.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  load.insn_cnt = sizeof code / sizeof *code;
  load.insns = (uintptr_t)code;
  load.license = (uintptr_t) "Apache-2.0";
  const long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  if (program < 0) return failed("load");

  attach.target_fd = (uint32_t)cgroup;
  attach.attach_bpf_fd = (uint32_t)program;
  attach.attach_type = BPF_CGROUP_DEVICE;
  if (strcmp(argv[2], "override") == 0) attach.attach_flags = BPF_F_ALLOW_OVERRIDE;
  if (strcmp(argv[2], "multi") == 0) attach.attach_flags = BPF_F_ALLOW_MULTI;
  return syscall(SYS_bpf, BPF_PROG_ATTACH, &attach, sizeof attach) == 0 ? 0 : failed("attach");
}
