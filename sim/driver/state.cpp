#include "state.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "driver.h"

namespace gpufence::sim {
namespace {

// The real driver's tables have this many rows.
constexpr size_t kMostGpus = 32;

bool read_memory_and_name(std::istream& words, Device& device) {
  return static_cast<bool>(std::getline(words >> device.memory_mib >> std::ws, device.name));
}

void add_gpu(State& state, std::istream& words) {
  Gpu gpu;
  std::string mode;
  char mark = 0;
  unsigned function = 0;
  words >> gpu.uuid >> std::hex >> gpu.domain >> mark >> gpu.bus >> mark >> gpu.slot >> mark >> function;
  words >> std::dec >> gpu.minor >> mode;
  gpu.mig_mode = mode == "mig";
  if (read_memory_and_name(words, gpu) && state.gpus.size() < kMostGpus) state.gpus.push_back(gpu);
}

void add_instance(State& state, std::istream& words) {
  Instance instance;
  std::string parent;
  if (!read_memory_and_name(words >> instance.uuid >> parent >> instance.gi >> instance.ci, instance)) return;
  for (Gpu& gpu : state.gpus) {
    if (gpu.uuid == parent) gpu.instances.push_back(instance);
  }
}

void set_compute_mode(State& state, std::istream& words) {
  std::string uuid;
  words >> uuid;
  for (Gpu& gpu : state.gpus) {
    if (gpu.uuid == uuid) words >> gpu.compute_mode;
  }
}

Device* find_device(State& state, const std::string& uuid) {
  for (Gpu& gpu : state.gpus) {
    if (gpu.uuid == uuid) return &gpu;
    for (Instance& instance : gpu.instances) {
      if (instance.uuid == uuid) return &instance;
    }
  }
  return nullptr;
}

void add_activity(State& state, const std::string& kind, std::istream& words) {
  std::string uuid;
  uint32_t first = 0;
  uint32_t second = 0;
  Device* device = words >> uuid >> first >> second ? find_device(state, uuid) : nullptr;
  if (device == nullptr) return;
  if (kind == "usage") {
    device->used_mib = std::min(first, device->memory_mib);
    device->busy_percent = second;
  } else if (kind == "sensors") {
    device->celsius = first;
    device->watts = second;
  } else {
    device->processes.push_back({first, second, kind == "graphics"});
  }
}

}  // namespace

State read_state() {
  State state;
  std::ifstream file(STAND_IN_STATE);
  // A container image can bring a copy.
  if (!file) file.open(STAND_IN_FOLDER "/nvml");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string kind;
    words >> kind;
    if (kind == "driver") words >> state.version;
    if (kind == "init") words >> state.init_fault;
    if (kind == "gpu") add_gpu(state, words);
    if (kind == "mode") set_compute_mode(state, words);
    if (kind == "mig") add_instance(state, words);
    if (kind == "usage" || kind == "sensors" || kind == "compute" || kind == "graphics")
      add_activity(state, kind, words);
  }
  std::sort(state.gpus.begin(), state.gpus.end(), [](const Gpu& a, const Gpu& b) { return a.id() < b.id(); });
  return state;
}

}  // namespace gpufence::sim
