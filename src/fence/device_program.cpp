#include "fence/device_program.h"

#include <linux/bpf.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstring>

#include "base/fd.h"
#include "base/text.h"

namespace gpufence {
namespace {

using Program = std::vector<bpf_insn>;

long bpf(bpf_cmd command, bpf_attr& attributes) {
  return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

// The kernel rejects a request with anything in the union's unused bytes.
bpf_attr blank() {
  bpf_attr attributes;
  memset(&attributes, 0, sizeof attributes);
  return attributes;
}

uint64_t address(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// if (not a character device, or neither read nor write) allow;
// for each closed range: if (the device is in it) deny;
// allow.
Program compile(const Plan& plan) {
  constexpr uint8_t kResult = 0, kContext = 1, kAccess = 2, kMajor = 3, kMinor = 4;
  Program program;
  const auto emit = [&](int code, uint8_t target, uint8_t source, size_t offset, uint32_t constant) {
    bpf_insn& instruction = program.emplace_back();
    instruction.code = static_cast<uint8_t>(code);
    instruction.dst_reg = target & 0xf;
    instruction.src_reg = source & 0xf;
    instruction.off = static_cast<int16_t>(offset);
    instruction.imm = static_cast<int32_t>(constant);
  };
  const auto load = [&](uint8_t target, size_t offset) {
    emit(BPF_LDX | BPF_MEM | BPF_W, target, kContext, offset, 0);
  };
  const auto skip_if = [&](int test, uint8_t reg, uint32_t constant, size_t count) {
    emit(BPF_JMP | test, reg, 0, count, constant);
  };
  const auto answer = [&](bool allow) {
    emit(BPF_ALU64 | BPF_MOV, kResult, 0, 0, allow ? 1 : 0);
    emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
  };

  load(kAccess, offsetof(bpf_cgroup_dev_ctx, access_type));
  load(kMajor, offsetof(bpf_cgroup_dev_ctx, major));
  load(kMinor, offsetof(bpf_cgroup_dev_ctx, minor));
  for (const uint32_t bits :
       {uint32_t{BPF_DEVCG_DEV_CHAR}, uint32_t{BPF_DEVCG_ACC_READ | BPF_DEVCG_ACC_WRITE} << 16}) {
    skip_if(BPF_JSET, kAccess, bits, 2);
    answer(true);
  }
  for (const DeviceRange& range : plan.closed) {
    skip_if(BPF_JNE, kMajor, range.major_number, 4);
    skip_if(BPF_JLT, kMinor, range.first, 3);
    skip_if(BPF_JGT, kMinor, range.last, 2);
    answer(false);
  }
  answer(true);
  return program;
}

std::string program_name(const Plan& plan) {
  return ("gf_" + plan.fingerprint()).substr(0, BPF_OBJ_NAME_LEN - 1);
}

Result<Fd> load_program(const Plan& plan) {
  const Program program = compile(plan);
  bpf_attr attributes = blank();
  attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  attributes.insns = address(program.data());
  attributes.insn_cnt = static_cast<uint32_t>(program.size());
  attributes.license = address("Apache-2.0");
  program_name(plan).copy(attributes.prog_name, BPF_OBJ_NAME_LEN - 1);
  Fd loaded(static_cast<int>(TEMP_FAILURE_RETRY(bpf(BPF_PROG_LOAD, attributes))));
  if (loaded) return loaded;
  Error error = fail_errno("cannot load the device program");

  // Before Linux 5.11 a program counts against the locked-memory limit. The command gets the limit back.
  rlimit before{};
  if (error.code != EPERM || getrlimit(RLIMIT_MEMLOCK, &before) != 0) return error;
  const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
  const rlimit most{before.rlim_max, before.rlim_max};
  if (setrlimit(RLIMIT_MEMLOCK, &unlimited) != 0 && setrlimit(RLIMIT_MEMLOCK, &most) != 0) return error;
  loaded.reset(static_cast<int>(bpf(BPF_PROG_LOAD, attributes)));
  if (setrlimit(RLIMIT_MEMLOCK, &before) != 0) return fail_errno("cannot restore the locked-memory limit");
  if (!loaded) return error;
  return loaded;
}

struct Attached {
  std::vector<uint32_t> ids;
  uint32_t flags = 0;
};

// With BPF_F_QUERY_EFFECTIVE: all that hold in the cgroup, the nearest first.
Result<Attached> query(int cgroup, uint32_t flags) {
  Attached attached{std::vector<uint32_t>(256)};
  bpf_attr attributes = blank();
  attributes.query.target_fd = cgroup;
  attributes.query.attach_type = BPF_CGROUP_DEVICE;
  attributes.query.query_flags = flags;
  attributes.query.prog_ids = address(attached.ids.data());
  attributes.query.prog_cnt = static_cast<uint32_t>(attached.ids.size());
  if (bpf(BPF_PROG_QUERY, attributes) != 0) return fail_errno("cannot ask for the cgroup's device programs");
  attached.ids.resize(attributes.query.prog_cnt);
  attached.flags = attributes.query.attach_flags;
  return attached;
}

Result<Fd> program_with_id(uint32_t id) {
  bpf_attr attributes = blank();
  attributes.prog_id = id;
  Fd program(static_cast<int>(bpf(BPF_PROG_GET_FD_BY_ID, attributes)));
  if (!program) return fail_errno("cannot open device program {}", id);
  return program;
}

Result<bool> includes_plan(const Attached& attached, const Plan& plan) {
  for (const uint32_t id : attached.ids) {
    const Fd program = TRY(program_with_id(id));
    bpf_prog_info info;
    memset(&info, 0, sizeof info);
    bpf_attr attributes = blank();
    attributes.info.bpf_fd = program.get();
    attributes.info.info = address(&info);
    attributes.info.info_len = sizeof info;
    if (bpf(BPF_OBJ_GET_INFO_BY_FD, attributes) != 0)
      return fail_errno("cannot examine device program {}", id);
    if (program_name(plan) == info.name) return true;
  }
  return false;
}

Error exclusive_program() {
  return fail("another device program holds this cgroup, and was attached so as to allow no second one")
      .with_code(EBUSY);
}

// ALLOW_MULTI: what is attached below adds to this program and cannot replace it.
Result<void> attach(int cgroup, const Fd& program) {
  bpf_attr attributes = blank();
  attributes.target_fd = cgroup;
  attributes.attach_bpf_fd = program.get();
  attributes.attach_type = BPF_CGROUP_DEVICE;
  attributes.attach_flags = BPF_F_ALLOW_MULTI;
  if (bpf(BPF_PROG_ATTACH, attributes) == 0) return {};
  return errno == EPERM ? exclusive_program() : fail_errno("cannot attach the device program");
}

// An ancestor's ALLOW_OVERRIDE program stops holding as soon as anything is attached here. Only the nearest
// program can be such a one, and attaching it here first leaves no moment without it.
Result<void> keep_inherited(int cgroup, uint32_t nearest) {
  Result<void> kept = attach(cgroup, TRY(program_with_id(nearest)));
  if (!kept && contains(TRY(query(cgroup, 0)).ids, nearest)) return {};  // another launch was quicker
  return kept;
}

}  // namespace

Result<void> attach_device_program(int cgroup, const Plan& plan) {
  const Attached before = TRY(query(cgroup, BPF_F_QUERY_EFFECTIVE));
  const Attached own = TRY(query(cgroup, 0));
  if (!own.ids.empty() && (own.flags & BPF_F_ALLOW_MULTI) == 0) return exclusive_program();
  if (TRY(includes_plan(own, plan))) return {};

  const Fd program = TRY(load_program(plan));
  if (own.ids.empty() && !before.ids.empty()) TRY(keep_inherited(cgroup, before.ids.front()));
  // A cgroup takes 64 programs, and the tasks of a step all arrive here at once.
  if (auto attached = attach(cgroup, program);
      !attached && !TRY(includes_plan(TRY(query(cgroup, 0)), plan))) {
    return attached;
  }
  const Attached after = TRY(query(cgroup, BPF_F_QUERY_EFFECTIVE));
  for (const uint32_t id : before.ids) {
    // A scheduler may replace its job's program for each step, so an id may also have ceased to exist.
    if (!contains(after.ids, id) && program_with_id(id))
      return fail("attaching would switch off device program {}", id);
  }
  return {};
}

Result<std::string> device_programs_in_force(int cgroup) {
  std::string ids;
  const Attached in_force = TRY(query(cgroup, BPF_F_QUERY_EFFECTIVE));
  for (const uint32_t id : in_force.ids) ids += text("{} ", id);
  return ids;
}

}  // namespace gpufence
