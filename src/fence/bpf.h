// Writing, loading and attaching the kernel's device programs, for the cgroup v2 fence and the guard.
#pragma once

#include <linux/bpf.h>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

// The kernel rejects a request with anything in the union's unused bytes.
bpf_attr blank_request();
long bpf(bpf_cmd command, bpf_attr& request);
inline uint64_t address_of(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}
// For a request that makes a program or a map. `what` names that in an error.
Result<Fd> make_bpf_object(bpf_cmd command, bpf_attr& request, std::string_view what);

// A program begins by allowing whatever is not a read or a write of a character device. It then has the
// device's numbers in these registers, which calls leave alone.
inline constexpr uint8_t kMajorRegister = 6, kMinorRegister = 7;

class DeviceProgram {
 public:
  DeviceProgram();

  void emit(int code, uint8_t target, uint8_t source, int offset, uint32_t constant);
  // Jumps over `count` instructions.
  void skip_if(int test, uint8_t reg, uint32_t constant, int count) {
    emit(BPF_JMP | test, reg, 0, count, constant);
  }
  // Two instructions.
  void answer(bool allow);

  // `name` has at most 15 characters.
  Result<Fd> load(std::string_view name) const;

 private:
  std::vector<bpf_insn> instructions_;
};

// The guard's programs. They hold below every cgroup by themselves, so nothing ever copies one.
inline constexpr std::string_view kGuardProgramName = "gpufence_guard";

// The ids of those attached to the cgroup `cgroup` (a directory descriptor) itself that have this name.
Result<std::vector<uint32_t>> programs_named(int cgroup, std::string_view name);
// Keeps every program that held there before in force. The code is EBUSY where another program, here or
// above, was attached so as to allow no second one.
Result<void> attach_program(int cgroup, const Fd& program);
Result<void> detach_program(int cgroup, uint32_t id);
// Names the device programs in force in `cgroup`; empty where there are none.
Result<std::string> device_programs_in_force(int cgroup);

}  // namespace gpufence
