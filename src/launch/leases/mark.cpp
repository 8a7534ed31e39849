#include "launch/leases/mark.h"

#include "base/random.h"

namespace gpufence {

std::optional<Mark> mark_of(pid_t pid) {
  const Result<rlimit> limit = lock_limit_of(pid);
  if (!limit || !is_outer_mark(limit->rlim_max)) return std::nullopt;
  return Mark{limit->rlim_max, limit->rlim_cur >= kFirstInnerMark ? limit->rlim_cur : limit->rlim_max};
}

Result<uint64_t> new_lease_token() {
  const rlim_t ceiling = TRY(lock_limit_of(0)).rlim_max;
  if (ceiling < kFirstOuterMark) {
    return fail("no lease can be taken while the hard limit on file locks is {}", ceiling)
        .hint("a lease marks its processes with that limit, which Linux does not enforce")
        .hint("have the administrator set 'locks' to unlimited in /etc/security/limits.conf");
  }
  const uint64_t first = is_outer_mark(ceiling) ? kFirstInnerMark : kFirstOuterMark;
  return first + TRY(random_number()) % first;
}

Result<void> mark_self(uint64_t token) {
  const rlimit limit{token, is_outer_mark(token) ? token : TRY(lock_limit_of(0)).rlim_max};
  if (setrlimit(RLIMIT_LOCKS, &limit) != 0) return fail_errno("cannot mark this process with its lease");
  return {};
}

}  // namespace gpufence
