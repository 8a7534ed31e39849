// What the monitor tells every user, in /run/gpufence/figures.json. The guard and fences hide GPUs from a
// user's own NVML. It holds no command.
#pragma once

#include "monitor/use.h"

namespace gpufence::monitor {

// A process that is using GPUs outside its grant. It goes into the history once it has stopped.
struct Trespass {
  ProcessId process;
  uid_t uid = 0;
  std::string scheduler, job;     // of the hold that it is part of, if that is a scheduler's
  std::vector<std::string> gpus;  // ids
  int64_t start = 0;
};

// What a lease or a job is doing with its GPUs.
struct HoldUse {
  int64_t idle_since = 0;    // of all its GPUs; 0 where one is busy, or its utilisation cannot be read
  int64_t idle_seconds = 0;  // in all
  uint64_t memory = 0;       // that its own processes use, on the GPU where that is most
  bool computes = false;     // one of its processes is on one of its GPUs
};

struct Figures {
  int64_t taken_ms = 0;  // as monotonic_ms
  std::vector<GpuLoad> loads;
  std::vector<GpuProcess> processes;
  std::vector<GpuFault> faults;
  std::map<std::string, int64_t> idle_since;  // by address, for those that are doing nothing
  std::map<std::string, std::string> uuids;   // by address, for those that only NVML can name
  std::map<std::string, HoldUse> uses;        // by Hold::record_name
  std::vector<Trespass> trespasses;
  std::string nvml_failure;
  std::string why_no_guard;
};

Result<Figures> read_figures(const Node& node, const Ledger& ledger);
Result<void> write_figures(const Node& node, const Ledger& ledger, const Figures& figures);

// As in the history, without an end.
Json history_record(const Trespass& trespass);

}  // namespace gpufence::monitor
