#include "fence/device_program.h"

#include "fence/bpf.h"

namespace gpufence {

Result<void> attach_device_program(int cgroup, const Plan& plan) {
  const std::string name = ("gf_" + plan.fingerprint()).substr(0, BPF_OBJ_NAME_LEN - 1);
  if (!TRY(programs_named(cgroup, name)).empty()) return {};
  DeviceProgram program;
  for (const DeviceRange& range : plan.closed) {
    program.skip_if(BPF_JNE, kMajorRegister, range.major_number, 4);
    program.skip_if(BPF_JLT, kMinorRegister, range.first, 3);
    program.skip_if(BPF_JGT, kMinorRegister, range.last, 2);
    program.answer(false);
  }
  program.answer(true);
  Result<void> attached = attach_program(cgroup, TRY(program.load(name)));
  // A cgroup takes 64 programs, and the tasks of a step all arrive here at once.
  if (!attached && attached.error().code == E2BIG && !TRY(programs_named(cgroup, name)).empty()) return {};
  return attached;
}

}  // namespace gpufence
