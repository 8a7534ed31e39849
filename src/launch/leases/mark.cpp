#include "launch/leases/mark.h"

#include <sys/resource.h>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "process/exit_watch.h"
#include "process/proc_files.h"
#include "process/process.h"

namespace gpufence {
namespace {

// Inner tokens lie below outer ones, as a soft limit must.
constexpr uint64_t kFirstInner = uint64_t{1} << 60;
constexpr uint64_t kFirstOuter = 2 * kFirstInner;
constexpr uint64_t kPastOuter = 2 * kFirstOuter;

bool is_outer(uint64_t limit) {
  return limit >= kFirstOuter && limit < kPastOuter;
}

// prlimit is the quicker way, but answers only for the caller's own user.
Result<rlimit> lock_limit_of(pid_t pid) {
  rlimit limit{};
  if (prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) == 0) return limit;
  if (errno == ESRCH) return Error{.code = ESRCH};
  const std::string table = TRY(read_file(pid == 0 ? "/proc/self/limits" : text("/proc/{}/limits", pid)));
  if (const std::optional<rlimit> listed = parse_lock_limit(table)) return *listed;
  return Error{.code = ESRCH};
}

// True where one of `pids` may have ended after it was listed, and left a child that was not.
Result<bool> look_through(const std::vector<pid_t>& pids, const std::vector<uint64_t>& tokens,
                          std::map<uint64_t, pid_t>& found) {
  bool some_ended = false;
  for (const pid_t pid : pids) {
    Result<rlimit> limit = lock_limit_of(pid);
    if (!limit) {
      const int code = limit.error().code;
      if (code == EPERM || code == EACCES) continue;
      if (code != ESRCH && code != ENOENT) return limit.take_error();
      some_ended = true;
      continue;
    }
    for (const uint64_t token : {limit->rlim_max, limit->rlim_cur}) {
      if (!contains(tokens, token) || found.contains(token)) continue;
      if (has_ended(pid)) {
        some_ended = true;
      } else {
        found[token] = pid;
      }
    }
  }
  return some_ended;
}

}  // namespace

std::optional<Mark> mark_of(pid_t pid) {
  const Result<rlimit> limit = lock_limit_of(pid);
  if (!limit || !is_outer(limit->rlim_max)) return std::nullopt;
  return Mark{limit->rlim_max, limit->rlim_cur >= kFirstInner ? limit->rlim_cur : limit->rlim_max};
}

Result<uint64_t> new_lease_token() {
  const rlim_t ceiling = TRY(lock_limit_of(0)).rlim_max;
  if (ceiling < kFirstOuter) {
    return fail("no lease can be taken while the hard limit on file locks is {}", ceiling)
        .hint("a lease marks its processes with that limit, which Linux does not enforce")
        .hint("have the administrator set 'locks' to unlimited in /etc/security/limits.conf");
  }
  const uint64_t first = is_outer(ceiling) ? kFirstInner : kFirstOuter;
  return first + TRY(random_number()) % first;
}

Result<void> mark_self(uint64_t token) {
  const rlimit limit{token, is_outer(token) ? token : TRY(lock_limit_of(0)).rlim_max};
  if (setrlimit(RLIMIT_LOCKS, &limit) != 0) return fail_errno("cannot mark this process with its lease");
  return {};
}

Result<std::map<uint64_t, pid_t>> find_marked(const std::vector<uint64_t>& tokens) {
  std::map<uint64_t, pid_t> found;
  std::vector<pid_t> seen;
  // At least twice: where process ids wrap around, a child can appear behind a listing's position.
  for (int round = 0; found.size() < tokens.size(); ++round) {
    std::vector<pid_t> listed = TRY(list_processes());
    std::sort(listed.begin(), listed.end());
    std::vector<pid_t> unseen;
    std::set_difference(listed.begin(), listed.end(), seen.begin(), seen.end(), std::back_inserter(unseen));
    if (!TRY(look_through(unseen, tokens, found)) && round > 0) break;
    seen = std::move(listed);
  }
  return found;
}

}  // namespace gpufence
