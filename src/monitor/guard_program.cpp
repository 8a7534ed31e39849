#include "monitor/guard_program.h"

#include <sys/stat.h>

#include "fence/bpf.h"
#include "holds/guard_table.h"

namespace gpufence {
namespace {

// The kernel's helpers by number, since older headers lack some.
constexpr uint32_t kMapLookup = 1, kPidTgid = 14, kUidGid = 15, kPidTgidInNamespace = 120;
constexpr ino_t kFirstPidNamespace = 0xEFFFFFFC;
constexpr uint32_t kDeepestCgroup = 24;

constexpr uint8_t kResult = 0, kUid = 8, kWho = 9, kStack = 10;
constexpr int kKeyAt = -static_cast<int>(sizeof(GuardKey));
constexpr int kPidsAt = kKeyAt - 8;

class GuardProgram : public DeviceProgram {
 public:
  explicit GuardProgram(const Fd& map) : map_(map) {}

  void call(uint32_t helper) { emit(BPF_JMP | BPF_CALL, 0, 0, 0, helper); }
  void set(uint8_t target, uint32_t constant) { emit(BPF_ALU | BPF_MOV, target, 0, 0, constant); }
  void copy(uint8_t target, uint8_t source, int width = BPF_ALU64) {
    emit(width | BPF_MOV | BPF_X, target, source, 0, 0);
  }
  void point_at(uint8_t target, int offset) {
    copy(target, kStack);
    emit(BPF_ALU64 | BPF_ADD, target, 0, 0, offset);
  }

  // Leaves the value for kWho in kResult, or `absent` where the map has none.
  void look_up(bool of_this_device, GuardKey::Kind kind, uint32_t absent = 0) {
    set(1, GuardKey::kAllBits);
    emit(BPF_STX | BPF_MEM | BPF_W, kStack, 1, kKeyAt, 0);
    set(2, 0);
    set(3, kind);
    store(offsetof(GuardKey, major_number), of_this_device ? kMajorRegister : 2, 32);
    store(offsetof(GuardKey, minor_number), of_this_device ? kMinorRegister : 2, 32);
    store(offsetof(GuardKey, kind), 3, 32);
    store(offsetof(GuardKey, who), kWho, 64);
    emit(BPF_LD | BPF_IMM | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map_.get());
    emit(0, 0, 0, 0, 0);
    point_at(2, kKeyAt);
    call(kMapLookup);
    copy(1, kResult);
    set(kResult, absent);
    skip_if(BPF_JEQ, 1, 0, 1);
    emit(BPF_LDX | BPF_MEM | BPF_W, kResult, 1, 0, 0);
  }

  void allow_if_listed(bool of_this_device, GuardKey::Kind kind, uint32_t absent = 0) {
    look_up(of_this_device, kind, absent);
    skip_if(BPF_JEQ, kResult, 0, 2);
    answer(true);
  }

  // As the service numbers processes.
  void get_process(const struct stat& pid_namespace) {
    if (pid_namespace.st_ino == kFirstPidNamespace) {
      call(kPidTgid);
      emit(BPF_ALU64 | BPF_RSH, kResult, 0, 0, 32);
      return copy(kWho, kResult);
    }
    set(1, static_cast<uint32_t>(pid_namespace.st_dev));
    set(2, static_cast<uint32_t>(pid_namespace.st_ino));
    emit(BPF_ST | BPF_MEM | BPF_DW, kStack, 0, kPidsAt, 0);
    point_at(3, kPidsAt);
    set(4, 8);
    call(kPidTgidInNamespace);
    emit(BPF_LDX | BPF_MEM | BPF_W, kWho, kStack, kPidsAt + 4, 0);
  }

 private:
  void store(size_t offset, uint8_t source, uint32_t bits) {
    copy(1, source);
    emit(BPF_ALU | BPF_END | BPF_TO_BE, 1, 0, 0, bits);
    emit(BPF_STX | BPF_MEM | (bits == 64 ? BPF_DW : BPF_W), kStack, 1, kKeyAt + static_cast<int>(offset), 0);
  }

  const Fd& map_;
};

}  // namespace

Result<Fd> load_guard_program(const Fd& map, const GuardAbilities& abilities, bool exempts) {
  struct stat pid_namespace {};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return fail_errno("cannot examine the PID namespace");
  GuardProgram program(map);

  // One look-up settles it for the holder, and for any device that is not closed.
  program.call(kUidGid);
  program.copy(kUid, kResult, BPF_ALU);
  program.copy(kWho, kUid);
  program.allow_if_listed(true, GuardKey::user, 1);
  if (exempts) program.allow_if_listed(false, GuardKey::user);

  // The user whose subordinate uid this is. Nobody has the last uid.
  program.look_up(false, GuardKey::subordinate, UINT32_MAX);
  program.copy(kWho, kResult, BPF_ALU);
  program.allow_if_listed(true, GuardKey::user);

  if (abilities.tells_processes) {
    program.get_process(pid_namespace);
    program.allow_if_listed(true, GuardKey::process);
  }
  for (uint32_t level = 1; abilities.tells_cgroups && level <= kDeepestCgroup; ++level) {
    program.set(1, level);
    program.call(kAncestorCgroupId);
    program.skip_if(BPF_JNE, kResult, 0, 2);
    program.answer(false);
    program.copy(kWho, kResult);
    program.allow_if_listed(true, GuardKey::cgroup);
    program.allow_if_listed(false, GuardKey::cgroup);
  }
  program.answer(false);
  return program.load(kGuardProgramName);
}

}  // namespace gpufence
