#include "service/children.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/barrier.h"

namespace gpufence {

void Children::start(std::optional<uid_t> user, const std::function<bool()>& work,
                     std::function<void(bool)> done) {
  constexpr unsigned kTimeLimitS = 20;
  const pid_t child = fork();
  if (child < 0) return done(false);
  if (child > 0) return void(running_[child] = {user, std::move(done)});
  close(listener_);
  alarm(kTimeLimitS);
  _exit(without_exceptions([&] { return Result<bool>(work()); }).value_or(false) ? EXIT_SUCCESS
                                                                                 : EXIT_FAILURE);
}

void Children::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (const auto child = running_.extract(pid)) child.mapped().done(status == 0);
  }
}

size_t Children::count(std::optional<uid_t> user) const {
  return std::count_if(running_.begin(), running_.end(), [&](const auto& entry) {
    return entry.second.user && (!user || entry.second.user == user);
  });
}

}  // namespace gpufence
