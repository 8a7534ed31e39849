// What the stand-in driver knows, from a text file that tests may edit. docs/development/simulator.md has its
// lines.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpufence::sim {

struct Process {
  uint32_t pid = 0;
  uint32_t memory_mib = 0;
  bool graphics = false;
};

// What a GPU and a MIG instance have in common.
struct Device {
  std::string uuid;
  std::string name;
  uint32_t memory_mib = 0;
  uint32_t used_mib = 0;
  uint32_t busy_percent = 0;
  uint32_t celsius = 30;
  uint32_t watts = 50;
  std::vector<Process> processes;
};

struct Instance : Device {
  uint32_t gi = 0;
  uint32_t ci = 0;
};

struct Gpu : Device {
  uint32_t domain = 0;
  uint32_t bus = 0;
  uint32_t slot = 0;
  uint32_t minor = 0;
  bool mig_mode = false;
  std::string compute_mode;
  std::vector<Instance> instances;

  uint32_t id() const { return domain << 16 | bus << 8 | slot; }
};

struct State {
  std::string version;
  std::string init_fault;
  std::vector<Gpu> gpus;  // in PCI order
};

// Skips any line that it cannot read, such as one that is still being written.
State read_state();

}  // namespace gpufence::sim
