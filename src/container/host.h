// What rewriting a command line needs to know of this machine. The rest of the folder's logic sees only this.
#pragma once

#include <sys/types.h>

#include <functional>

#include "container/cdi.h"
#include "container/parent.h"
#include "process/environment.h"

namespace gpufence::container {

struct FileFacts {
  std::string real_path;
  mode_t mode = 0;
  gid_t group = 0;
  size_t size = 0;
};

// The functions are asked only when their answer matters, since the launch is to cost next to nothing.
struct Host {
  uid_t uid = 0;
  Environment environment;
  std::string folder;  // the working one

  // None where there is no such file.
  std::function<std::optional<FileFacts>(const std::string& path)> look;
  // Empty where it cannot be read.
  std::function<std::string(const std::string& path)> read;
  // The paths in a folder, sorted.
  std::function<Words(const std::string& folder)> list;
  // What a program prints; empty where it fails.
  std::function<std::string(const Words& command)> ask;

  bool is_in_landlock_fence = false;
  gid_t gid = 0;
  // As container::find_hold. May be null.
  std::function<std::optional<HoldFacts>(const std::optional<Job>&, bool needs_parent)> find_hold;

  bool is_root() const { return uid == 0; }
  bool has(const std::string& path) const { return look(path).has_value(); }
  // The real path of a program that is named as a shell would take it.
  std::optional<std::string> find(const std::string& program) const;
  // From /etc/cdi and /var/run/cdi; of two with one name, the later wins, as in the runtimes.
  std::vector<CdiDevice> cdi_devices() const;
};

Host this_host();

}  // namespace gpufence::container
