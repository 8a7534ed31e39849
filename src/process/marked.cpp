#include "process/marked.h"

#include "base/files.h"
#include "base/text.h"
#include "process/identity.h"
#include "process/proc_files.h"

namespace gpufence {
namespace {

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

// prlimit is the quicker way, but answers only for the caller's own user.
Result<rlimit> lock_limit_of(pid_t pid) {
  rlimit limit{};
  if (prlimit(pid, RLIMIT_LOCKS, nullptr, &limit) == 0) return limit;
  if (errno == ESRCH) return Error{.code = ESRCH};
  const std::string table = TRY(read_file(pid == 0 ? "/proc/self/limits" : text("/proc/{}/limits", pid)));
  if (const std::optional<rlimit> listed = parse_lock_limit(table)) return *listed;
  return Error{.code = ESRCH};
}

Result<std::map<uint64_t, pid_t>> find_marked(const std::vector<uint64_t>& tokens,
                                              const std::set<pid_t>& others) {
  std::map<uint64_t, pid_t> found;
  std::vector<pid_t> seen;
  // At least twice: where process ids wrap around, a child can appear behind a listing's position.
  for (int round = 0; found.size() < tokens.size(); ++round) {
    std::vector<pid_t> listed = TRY(list_processes());
    std::erase_if(listed, [&](pid_t pid) { return others.contains(pid); });
    std::sort(listed.begin(), listed.end());
    std::vector<pid_t> unseen;
    std::set_difference(listed.begin(), listed.end(), seen.begin(), seen.end(), std::back_inserter(unseen));
    if (!TRY(look_through(unseen, tokens, found)) && round > 0) break;
    seen = std::move(listed);
  }
  return found;
}

}  // namespace gpufence
