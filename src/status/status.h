// Who holds each GPU, who else is using it, and who is waiting.
#pragma once

#include "launch/leases/activity.h"
#include "launch/leases/board.h"
#include "schedulers/jobs.h"

namespace gpufence::status {

struct Holder {
  std::optional<uid_t> uid;  // none for a lease whose record is lost
  std::string user;
  std::optional<Job> job;    // none for a lease
  std::vector<GpuRef> gpus;  // MIG instances, where a GPU is cut up
  std::optional<pid_t> pid;
  std::string command;
  std::string fence;
  std::optional<int64_t> since;  // seconds since the epoch
  uint64_t token = 0;            // a lease's
  std::string cgroup;            // a job's, where the ledger has it
};

// A process that is using a GPU.
struct Occupier {
  GpuRef gpu;
  pid_t pid = 0;
  std::optional<uid_t> uid;  // none where /proc does not show it
  std::string user;
  std::string command;
  std::optional<uint64_t> lease;
  std::optional<Job> job;
  std::vector<std::string> cgroups;
};

struct Row {
  GpuRef gpu;
  std::vector<Holder> holders;  // for a GPU that is cut up, those of its instances
  std::vector<Occupier> trespassers;
  GpuLoad load;
  bool is_idle = false;  // held, and known to be doing nothing at this moment
};

struct Waiting {
  Ticket ticket;
  std::string user;
  std::string command;
  bool is_suspended = false;
};

struct Status {
  Node node;
  int64_t now = 0;
  std::vector<Row> rows;  // each GPU, followed by its instances
  std::vector<Waiting> queue;
  bool sees_all_processes = true;
  std::vector<std::string> notes;  // what could not be seen
};

// The rows for these facts. No I/O.
std::vector<Row> judge(const Node& node, const std::vector<Holder>& holders,
                       const std::vector<Occupier>& occupiers, const Activity& activity);

}  // namespace gpufence::status
