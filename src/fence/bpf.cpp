#include "fence/bpf.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstring>

#include "base/text.h"

namespace gpufence {
namespace {

struct Attached {
  std::vector<uint32_t> ids;
  uint32_t flags = 0;
};

// With BPF_F_QUERY_EFFECTIVE: all that hold in the cgroup, the nearest first.
Result<Attached> query(int cgroup, uint32_t flags) {
  Attached attached{std::vector<uint32_t>(256)};
  bpf_attr request = blank_request();
  request.query.target_fd = cgroup;
  request.query.attach_type = BPF_CGROUP_DEVICE;
  request.query.query_flags = flags;
  request.query.prog_ids = address_of(attached.ids.data());
  request.query.prog_cnt = static_cast<uint32_t>(attached.ids.size());
  if (bpf(BPF_PROG_QUERY, request) != 0) return fail_errno("cannot ask for the cgroup's device programs");
  attached.ids.resize(request.query.prog_cnt);
  attached.flags = request.query.attach_flags;
  return attached;
}

Result<Fd> program_with_id(uint32_t id) {
  bpf_attr request = blank_request();
  request.prog_id = id;
  Fd program(static_cast<int>(bpf(BPF_PROG_GET_FD_BY_ID, request)));
  if (!program) return fail_errno("cannot open device program {}", id);
  return program;
}

Result<std::string> name_of_program(const Fd& program) {
  bpf_prog_info info;
  memset(&info, 0, sizeof info);
  bpf_attr request = blank_request();
  request.info.bpf_fd = program.get();
  request.info.info = address_of(&info);
  request.info.info_len = sizeof info;
  if (bpf(BPF_OBJ_GET_INFO_BY_FD, request) != 0) return fail_errno("cannot examine a device program");
  return std::string(info.name);
}

Error exclusive_program() {
  return fail("another device program holds this cgroup, and was attached so as to allow no second one")
      .with_code(EBUSY);
}

// ALLOW_MULTI: what is attached below adds to this program and cannot replace it.
Result<void> change(bpf_cmd command, int cgroup, const Fd& program) {
  bpf_attr request = blank_request();
  request.target_fd = cgroup;
  request.attach_bpf_fd = program.get();
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = command == BPF_PROG_ATTACH ? BPF_F_ALLOW_MULTI : 0;
  if (bpf(command, request) == 0) return {};
  if (command != BPF_PROG_ATTACH) return fail_errno("cannot detach the device program");
  return errno == EPERM ? exclusive_program() : fail_errno("cannot attach the device program");
}

// An ancestor's ALLOW_OVERRIDE program stops holding as soon as anything is attached here. Only the nearest
// program can be such a one, and attaching it here first leaves no moment without it.
Result<void> keep_inherited(int cgroup, uint32_t nearest) {
  Result<Fd> program = program_with_id(nearest);
  if (!program) return program.error().code == ENOENT ? Result<void>() : program.take_error();
  if (TRY(name_of_program(*program)) == kGuardProgramName) return {};
  Result<void> kept = change(BPF_PROG_ATTACH, cgroup, *program);
  if (!kept && contains(TRY(query(cgroup, 0)).ids, nearest)) return {};  // another launch was quicker
  return kept;
}

}  // namespace

bpf_attr blank_request() {
  bpf_attr request;
  memset(&request, 0, sizeof request);
  return request;
}

long bpf(bpf_cmd command, bpf_attr& request) {
  return TEMP_FAILURE_RETRY(syscall(SYS_bpf, command, &request, sizeof request));
}

Result<Fd> make_bpf_object(bpf_cmd command, bpf_attr& request, std::string_view what) {
  Fd made(static_cast<int>(bpf(command, request)));
  if (made) return made;
  Error error = fail_errno("cannot load {}", what);
  // Before Linux 5.11 it counts against the locked-memory limit. The command gets the limit back.
  rlimit before{};
  if (error.code != EPERM || getrlimit(RLIMIT_MEMLOCK, &before) != 0) return error;
  const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
  const rlimit most{before.rlim_max, before.rlim_max};
  if (setrlimit(RLIMIT_MEMLOCK, &unlimited) != 0 && setrlimit(RLIMIT_MEMLOCK, &most) != 0) return error;
  made.reset(static_cast<int>(bpf(command, request)));
  if (setrlimit(RLIMIT_MEMLOCK, &before) != 0) return fail_errno("cannot restore the locked-memory limit");
  if (!made) return error;
  return made;
}

DeviceProgram::DeviceProgram() {
  constexpr uint8_t kContext = 1, kAccess = 2;
  emit(BPF_LDX | BPF_MEM | BPF_W, kAccess, kContext, offsetof(bpf_cgroup_dev_ctx, access_type), 0);
  emit(BPF_LDX | BPF_MEM | BPF_W, kMajorRegister, kContext, offsetof(bpf_cgroup_dev_ctx, major), 0);
  emit(BPF_LDX | BPF_MEM | BPF_W, kMinorRegister, kContext, offsetof(bpf_cgroup_dev_ctx, minor), 0);
  for (const uint32_t bits :
       {uint32_t{BPF_DEVCG_DEV_CHAR}, uint32_t{BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE} << 16}) {
    skip_if(BPF_JSET, kAccess, bits, 2);
    answer(true);
  }
}

void DeviceProgram::emit(int code, uint8_t target, uint8_t source, int offset, uint32_t constant) {
  bpf_insn& instruction = instructions_.emplace_back();
  instruction.code = static_cast<uint8_t>(code);
  instruction.dst_reg = target & 0xf;
  instruction.src_reg = source & 0xf;
  instruction.off = static_cast<int16_t>(offset);
  instruction.imm = static_cast<int32_t>(constant);
}

void DeviceProgram::answer(bool allow) {
  emit(BPF_ALU64 | BPF_MOV, 0, 0, 0, allow ? 1 : 0);
  emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

Result<Fd> DeviceProgram::load(std::string_view name) const {
  bpf_attr request = blank_request();
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insns = address_of(instructions_.data());
  request.insn_cnt = static_cast<uint32_t>(instructions_.size());
  request.license = address_of("Apache-2.0");
  name.copy(request.prog_name, BPF_OBJ_NAME_LEN - 1);
  return make_bpf_object(BPF_PROG_LOAD, request, "the device program");
}

Result<std::vector<uint32_t>> programs_named(int cgroup, std::string_view name) {
  std::vector<uint32_t> named;
  const Attached own = TRY(query(cgroup, 0));
  for (const uint32_t id : own.ids) {
    if (TRY(name_of_program(TRY(program_with_id(id)))) == name) named.push_back(id);
  }
  return named;
}

Result<void> attach_program(int cgroup, const Fd& program) {
  const Attached before = TRY(query(cgroup, BPF_F_QUERY_EFFECTIVE));
  const Attached own = TRY(query(cgroup, 0));
  if (!own.ids.empty() && (own.flags & BPF_F_ALLOW_MULTI) == 0) return exclusive_program();
  if (own.ids.empty() && !before.ids.empty()) TRY(keep_inherited(cgroup, before.ids.front()));
  TRY(change(BPF_PROG_ATTACH, cgroup, program));
  const Attached after = TRY(query(cgroup, BPF_F_QUERY_EFFECTIVE));
  for (const uint32_t id : before.ids) {
    // A scheduler may replace its job's program for each step, so an id may also have ceased to exist.
    if (!contains(after.ids, id) && program_with_id(id))
      return fail("attaching would switch off device program {}", id);
  }
  return {};
}

Result<void> detach_program(int cgroup, uint32_t id) {
  return change(BPF_PROG_DETACH, cgroup, TRY(program_with_id(id)));
}

Result<std::string> device_programs_in_force(int cgroup) {
  std::string ids;
  const Attached in_force = TRY(query(cgroup, BPF_F_QUERY_EFFECTIVE));
  for (const uint32_t id : in_force.ids) ids += text("{} ", id);
  return ids;
}

}  // namespace gpufence
