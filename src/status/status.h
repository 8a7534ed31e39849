// Who holds each GPU, who else is using it, and who is waiting.
#pragma once

#include "launch/leases/tickets.h"
#include "monitor/figures.h"
#include "schedulers/jobs.h"

namespace gpufence::status {

// A hold, with what the caller can see of it. Its uid is monitor::kUnknownUser where that is not known.
struct ShownHold {
  Hold hold;
  std::string user;
  pid_t pid = 0;  // its command; for a lease whose command has ended, a process that keeps it
  std::string command;
  bool is_leftover = false;  // its command has ended

  bool is_job() const { return hold.kind != kLease && hold.kind != kReservation && hold.kind != kDrain; }
  Job job() const { return is_job() ? job_named(hold.kind, hold.job) : Job{}; }
};

struct Trespasser {
  monitor::GpuProcess process;
  std::string user;
  std::string command;
};

struct Row {
  GpuRef gpu;
  std::vector<ShownHold> holds;  // leases and jobs; for a GPU that is cut up, those of its instances
  std::optional<ShownHold> reservation, drain;  // in force
  std::optional<size_t> set_aside_for;          // a place in Status::queue
  std::vector<Trespasser> trespassers;
  GpuLoad load;
  bool is_idle = false;    // held, and known to be doing nothing at this moment
  int64_t idle_since = 0;  // where the monitor knows
  bool is_unseen = false;  // nothing tells the caller whether it is in use
};

struct Waiting {
  Ticket ticket;
  std::string user;
  std::string command;
  bool is_suspended = false;
};

struct Status {
  Node node;  // every GPU counts as reachable, so that it has its usual index
  int64_t now = 0;
  std::vector<Row> rows;  // each GPU, followed by its instances
  std::vector<Waiting> queue;
  std::vector<ShownHold> reservations;  // in force or to come, the earliest first
  std::map<std::string, monitor::HoldUse> uses;
  bool sees_all_processes = true;
  std::vector<std::string> notes;  // what could not be seen
};

// The rows for these facts, without the trespassers' names and commands. `partly_seen` is as in Activity. No
// I/O.
std::vector<Row> judge(const Node& node, const std::vector<ShownHold>& holds, const monitor::Figures& figures,
                       const std::vector<HostIndex>& partly_seen);

std::vector<Hold> plain_holds(const std::vector<ShownHold>& holds);
// Those that the node has, with each GPU that is cut up as its instances.
std::vector<GpuRef> parts_at(const Node& node, const Addresses& addresses);

}  // namespace gpufence::status
