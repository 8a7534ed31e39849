// Whose GPUs these are, and who says so.
#pragma once

#include "node/node.h"

namespace gpufence {

struct Job {
  std::string scheduler;  // the name of its folder in src/schedulers
  std::string id;         // empty where with_id() has yet to look it up
  std::string step;       // where the scheduler has steps and it is known, or what else tells its jobs apart
  std::string title;      // the scheduler's name as people write it, for messages

  bool operator==(const Job& other) const {
    return scheduler == other.scheduler && id == other.id && step == other.step;
  }
};

struct Grant {
  std::optional<Job> job;
  std::vector<GpuRef> gpus;  // in the order that the command is to see them
  std::string source;        // where the assignment was read
  bool from_enclosing_run = false;
  std::string advice_if_blocked;  // what to do when the kernel keeps the process from these GPUs
};

// "TITLE job 1317".
std::string describe(const Job& job);

}  // namespace gpufence
