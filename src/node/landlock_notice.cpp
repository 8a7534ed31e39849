#include "node/landlock_notice.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cstddef>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

// The question is faccessat(kNoDescriptor, "gpufence", NUMBER). Other sandboxes allow that call, and the
// kernel itself gives EBADF or EINVAL. Releases that nest in each other must agree on all of this.
constexpr int kNoDescriptor = -0x67707566;
constexpr int kYes = EKEYREJECTED;
constexpr DeviceNumber kInEveryNotice{0, 0};

uint32_t packed(DeviceNumber number) {
  return number.major_number * (kLastMinor + 1) + number.minor_number;
}

sock_filter load_argument(size_t position) {
  const size_t low_half = std::endian::native == std::endian::big ? sizeof(uint32_t) : 0;
  return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(offsetof(seccomp_data, args) +
                                                                  position * sizeof(uint64_t) + low_half));
}

}  // namespace

Result<void> leave_landlock_notice(const std::vector<std::pair<DeviceNumber, DeviceNumber>>& closed) {
  constexpr sock_filter kPass = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  std::vector<sock_filter> steps{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_faccessat, 0, 2),
      load_argument(0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<uint32_t>(kNoDescriptor), 1, 0),
      kPass,
      load_argument(2),
  };
  const auto name = [&](DeviceNumber first, DeviceNumber last) {
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, packed(first), 0, 2));
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, packed(last), 1, 0));
    steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | kYes));
  };
  name(kInEveryNotice, kInEveryNotice);
  for (const auto& [first, last] : closed) name(first, last);
  steps.push_back(kPass);

  const sock_fprog program{static_cast<unsigned short>(steps.size()), steps.data()};
  // Without the flag, older kernels slow the process down with a defence against speculation.
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) != 0)
    return fail_errno("cannot set a seccomp filter");
  return {};
}

bool is_in_landlock_fence() {
  return landlock_notice_names(kInEveryNotice);
}

bool landlock_notice_names(DeviceNumber number) {
  return syscall(SYS_faccessat, kNoDescriptor, "gpufence", packed(number)) != 0 && errno == kYes;
}

bool may_have_own_landlock_fence(pid_t pid) {
  const auto filters_of = [](const std::string& process) {
    const std::string status = read_file(text("/proc/{}/status", process)).value_or("");
    return parse_number<size_t>(field(status, "Seccomp_filters", ':').value_or("")).value_or(0);
  };
  return filters_of(std::to_string(pid)) > filters_of("self");
}

}  // namespace gpufence
