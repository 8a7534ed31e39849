// What Docker and Podman share. A container of theirs has a /dev of its own and, as a rule, a cgroup outside
// the caller's, so it is given its GPUs by name.
#pragma once

#include "container/runtime.h"

namespace gpufence::container {

// What differs between the two programs, and between their installations.
struct Engine {
  std::vector<CdiDevice> cdi;    // those that it can use
  bool has_gpus_option = false;  // Docker's --gpus, through NVIDIA's hook
  bool has_nvidia_hook = false;  // one that runs by itself, and reads NVIDIA_VISIBLE_DEVICES
  bool has_init = false;
  bool is_rootless = false;
  bool is_remote = false;
  bool stays_in_cgroup = false;
  // For `info --format`: prints "systemd" where that manages the cgroups, and "rootless" for such a daemon.
  const char* cgroups_query = "";
};

// The syntax of a program with these global options.
Syntax engine_syntax(Grammar global);

// The major and minor numbers, by asking the program; zeros where it does not say.
std::pair<unsigned, unsigned> version_of(const Invocation& invocation, const Host& host);

// As ContainerRuntime::examine. `daemon` is the address that the client would talk to, if one is set.
Result<Tolerance> examine_for_engine(const Invocation& invocation, const std::string& daemon);
Result<Start> rewrite_for(const Situation& situation, const Engine& engine);

}  // namespace gpufence::container
