// A stand-in for libnvidia-ml.so.1 with the real ABI. It answers from a text file that tests may edit
// (docs/simulator.md) and, like the real one, leaves out whatever the caller cannot open.
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "layout.h"

namespace gpufence::sim {

enum Status {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kVersionMismatch = 18,
};

struct PciInfo {
  char legacy_bus_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char bus_id[32];
};
struct Memory {
  unsigned long long total, free, used;
};
struct Utilization {
  unsigned gpu, memory;
};
struct ProcessInfo {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gi, ci;
};

constexpr unsigned kNoInstance = ~0U;

// What a handle points to: a GPU or a MIG instance.
struct Device {
  std::string uuid, name, pci;
  unsigned minor = 0;
  unsigned memory_mib = 0;
  bool mig_mode = false;
  unsigned gi = kNoInstance;
  unsigned ci = kNoInstance;
  std::vector<Device> instances;

  bool is_instance() const { return gi != kNoInstance; }
};

namespace {

constexpr unsigned kMaxInstances = 7;

unsigned users = 0;
std::vector<Device> gpus;

using Record = std::vector<std::string>;

// The state's lines of one kind that have at least `size` words after the kind.
std::vector<Record> records(std::string_view kind, size_t size) {
  std::vector<Record> found;
  const std::string state = read_file(kNvmlStatePath).value_or("");
  for (const std::string_view line : lines(state)) {
    const auto parts = words(line);
    if (parts.size() > size && parts[0] == kind) found.emplace_back(parts.begin() + 1, parts.end());
  }
  return found;
}

unsigned number(std::string_view word, int base = 10) {
  return parse_number<unsigned>(word, base).value_or(0);
}

unsigned long long bytes(unsigned mib) {
  return static_cast<unsigned long long>(mib) << 20;
}

bool reachable(const std::string& node) {
  return access(("/dev/" + node).c_str(), R_OK) == 0;
}

// Both kinds of record start with a UUID, and end with the memory and the name.
Device device_from(const Record& record) {
  return {.uuid = record[0],
          .name = join({record.begin() + 5, record.end()}, " "),
          .memory_mib = number(record[4])};
}

void add_instance(Device& gpu, const Record& record) {
  Device instance = device_from(record);
  instance.gi = number(record[2]);
  instance.ci = number(record[3]);
  const unsigned minor = gpu_instance_minor(gpu.minor, instance.gi);
  if (reachable(text("nvidia-caps/nvidia-cap{}", minor)) &&
      reachable(text("nvidia-caps/nvidia-cap{}", minor + 1 + instance.ci))) {
    gpu.instances.push_back(std::move(instance));
  }
}

void find_gpus() {
  gpus.clear();
  const std::vector<Record> instances = records("mig", 6);
  for (const Record& record : records("gpu", 6)) {
    Device gpu = device_from(record);
    gpu.pci = record[1];
    gpu.minor = number(record[2]);
    gpu.mig_mode = record[3] == "mig";
    if (!reachable(text("nvidia{}", gpu.minor))) continue;
    for (const Record& instance : instances) {
      if (instance[1] == gpu.uuid) add_instance(gpu, instance);
    }
    gpus.push_back(std::move(gpu));
  }
  std::sort(gpus.begin(), gpus.end(), [](const Device& a, const Device& b) { return a.pci < b.pci; });
}

// Every call makes the same checks before it does its `work`.
template <typename Work, typename... Pointers>
Status checked(Work work, Pointers... pointers) {
  if (users == 0) return kUninitialized;
  return (... && (pointers != nullptr)) ? work() : kInvalidArgument;
}

template <typename T>
Status give(T* out, const T& value) {
  *out = value;
  return kSuccess;
}

Status give_text(char* out, unsigned size, const std::string& value) {
  if (value.size() >= size) return kInsufficientSize;
  std::memcpy(out, value.c_str(), value.size() + 1);
  return kSuccess;
}

// The last `usage` line wins, so a test can append one.
Record usage_of(const Device& device) {
  Record usage{device.uuid, "0", "0"};
  for (const Record& record : records("usage", 3)) {
    if (record[0] == device.uuid) usage = record;
  }
  return usage;
}

Status give_processes(std::string_view kind, const Device& device, unsigned* count, ProcessInfo* out) {
  std::vector<ProcessInfo> found;
  for (const Record& record : records(kind, 3)) {
    const auto add_if_on = [&](const Device& on) {
      if (record[0] == on.uuid) found.push_back({number(record[1]), bytes(number(record[2])), on.gi, on.ci});
    };
    add_if_on(device);
    for (const Device& instance : device.instances) add_if_on(instance);
  }
  const unsigned room = std::exchange(*count, static_cast<unsigned>(found.size()));
  if (found.size() > (out != nullptr ? room : 0)) return kInsufficientSize;
  std::copy(found.begin(), found.end(), out);
  return kSuccess;
}

// The domain may be written with four digits or eight, or left out.
std::string canonical_pci(std::string_view bus_id) {
  const auto parts = split(bus_id, ':');
  if (parts.size() < 2 || parts.size() > 3) return "";
  return lower(text("{:04x}:{}:{}", parts.size() == 3 ? number(parts[0], 16) : 0, parts[parts.size() - 2],
                    parts.back()));
}

PciInfo pci_info(const std::string& pci) {
  const auto part = [&](size_t start, size_t size) {
    return number(pci.substr(std::min(start, pci.size()), size), 16);
  };
  const auto id = read_file("/sys/bus/pci/devices/" + pci + "/device").value_or("");
  const unsigned device_id = number(after_prefix(trim(id), "0x").value_or(""), 16);
  PciInfo info{{}, part(0, 4), part(5, 2), part(8, 2), device_id << 16 | 0x10de, 0, {}};
  const std::string rest = text("{:02X}:{:02X}.{}", info.bus, info.device, part(11, 1));
  give_text(info.legacy_bus_id, sizeof info.legacy_bus_id, text("{:04X}:{}", info.domain, rest));
  give_text(info.bus_id, sizeof info.bus_id, text("{:08X}:{}", info.domain, rest));
  return info;
}

}  // namespace

#define NVML_API extern "C" __attribute__((visibility("default")))

NVML_API int nvmlInit_v2() {
  for (const Record& fault : records("init", 1)) {
    while (fault[0] == "hang") pause();
    if (number(fault[0]) != kSuccess) return static_cast<int>(number(fault[0]));
  }
  if (records("driver", 1).empty() || !reachable("nvidiactl")) return kDriverNotLoaded;
  if (users++ == 0) find_gpus();
  return kSuccess;
}

NVML_API Status nvmlShutdown() {
  return checked([] { return give(&users, users - 1); });
}

NVML_API const char* nvmlErrorString(int status) {
  constexpr std::pair<int, const char*> kTexts[] = {
      {kSuccess, "Success"},
      {kUninitialized, "Uninitialized"},
      {kInvalidArgument, "Invalid Argument"},
      {kNotSupported, "Not Supported"},
      {kNoPermission, "Insufficient Permissions"},
      {kNotFound, "Not Found"},
      {kInsufficientSize, "Insufficient Size"},
      {kDriverNotLoaded, "Driver Not Loaded"},
      {kVersionMismatch, "Driver/library version mismatch"},
  };
  for (const auto& [code, description] : kTexts) {
    if (code == status) return description;
  }
  return "Unknown Error";
}

NVML_API Status nvmlSystemGetDriverVersion(char* out, unsigned size) {
  const std::vector<Record> driver = records("driver", 1);
  return checked([&] { return driver.empty() ? kDriverNotLoaded : give_text(out, size, driver.back()[0]); },
                 out);
}

NVML_API Status nvmlDeviceGetCount_v2(unsigned* out) {
  return checked([&] { return give(out, static_cast<unsigned>(gpus.size())); }, out);
}

NVML_API Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** out) {
  return checked([&] { return index < gpus.size() ? give(out, &gpus[index]) : kInvalidArgument; }, out);
}

NVML_API Status nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, Device** out) {
  const auto find = [&] {
    for (Device& gpu : gpus) {
      if (gpu.pci == canonical_pci(bus_id)) return give(out, &gpu);
    }
    return kNotFound;
  };
  return checked(find, bus_id, out);
}

NVML_API Status nvmlDeviceGetUUID(Device* device, char* out, unsigned size) {
  return checked([&] { return give_text(out, size, device->uuid); }, device, out);
}

NVML_API Status nvmlDeviceGetName(Device* device, char* out, unsigned size) {
  return checked([&] { return give_text(out, size, device->name); }, device, out);
}

NVML_API Status nvmlDeviceGetMinorNumber(Device* gpu, unsigned* out) {
  return checked([&] { return gpu->is_instance() ? kInvalidArgument : give(out, gpu->minor); }, gpu, out);
}

NVML_API Status nvmlDeviceGetPciInfo_v3(Device* gpu, PciInfo* out) {
  return checked([&] { return gpu->is_instance() ? kInvalidArgument : give(out, pci_info(gpu->pci)); }, gpu,
                 out);
}

NVML_API Status nvmlDeviceGetMigMode(Device* gpu, unsigned* current, unsigned* pending) {
  const auto answer = [&] {
    *current = *pending = gpu->mig_mode ? 1 : 0;
    return gpu->is_instance() ? kInvalidArgument : kSuccess;
  };
  return checked(answer, gpu, current, pending);
}

NVML_API Status nvmlDeviceGetMaxMigDeviceCount(Device* gpu, unsigned* out) {
  return checked([&] { return give(out, gpu->mig_mode ? kMaxInstances : 0U); }, gpu, out);
}

NVML_API Status nvmlDeviceGetMigDeviceHandleByIndex(Device* gpu, unsigned index, Device** out) {
  const auto find = [&] {
    if (!gpu->mig_mode) return kNotSupported;
    if (index >= kMaxInstances) return kInvalidArgument;
    return index < gpu->instances.size() ? give(out, &gpu->instances[index]) : kNotFound;
  };
  return checked(find, gpu, out);
}

NVML_API Status nvmlDeviceGetGpuInstanceId(Device* device, unsigned* out) {
  return checked([&] { return device->is_instance() ? give(out, device->gi) : kNotSupported; }, device, out);
}

NVML_API Status nvmlDeviceGetComputeInstanceId(Device* device, unsigned* out) {
  return checked([&] { return device->is_instance() ? give(out, device->ci) : kNotSupported; }, device, out);
}

NVML_API Status nvmlDeviceGetMemoryInfo(Device* device, Memory* out) {
  const auto answer = [&] {
    const auto total = bytes(device->memory_mib);
    const auto used = std::min(total, bytes(number(usage_of(*device)[1])));
    return give(out, {total, total - used, used});
  };
  return checked(answer, device, out);
}

// The real library has no utilisation for a GPU in MIG mode, or for its instances.
NVML_API Status nvmlDeviceGetUtilizationRates(Device* device, Utilization* out) {
  const auto answer = [&] {
    if (device->mig_mode || device->is_instance()) return kNotSupported;
    return give(out, {number(usage_of(*device)[2]), 0});
  };
  return checked(answer, device, out);
}

NVML_API Status nvmlDeviceGetComputeRunningProcesses_v3(Device* device, unsigned* count, ProcessInfo* out) {
  return checked([&] { return give_processes("compute", *device, count, out); }, device, count);
}

NVML_API Status nvmlDeviceGetGraphicsRunningProcesses_v3(Device* device, unsigned* count, ProcessInfo* out) {
  return checked([&] { return give_processes("graphics", *device, count, out); }, device, count);
}

}  // namespace gpufence::sim
