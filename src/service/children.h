// The service's child processes. Whatever can block, such as moving a process between cgroups, is done in
// one.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>

#include "base/result.h"

namespace gpufence {

class Children {
 public:
  // `listener` is closed in each child, so that none keeps a dead service's socket alive.
  explicit Children(int listener) : listener_(listener) {}

  // Runs `work` for `user`, if for anyone. The kernel ends it if it takes too long. `done` is called in the
  // service once it has ended, or could not be started, with whether it succeeded.
  void start(std::optional<uid_t> user, const std::function<bool()>& work, std::function<void(bool)> done);
  void reap();
  // Those that work for this user, or for any.
  size_t count(std::optional<uid_t> user = std::nullopt) const;

 private:
  struct Child {
    std::optional<uid_t> user;
    std::function<void(bool)> done;
  };
  int listener_;
  std::map<pid_t, Child> running_;
};

}  // namespace gpufence
