// The part of NVML that gpufence calls, declared here so that building needs no toolkit. A test compares
// each declaration with nvml.h.
#pragma once

#include <dlfcn.h>

#include <array>
#include <string>
#include <type_traits>

namespace gpufence::nvml {

inline constexpr const char* kLibrary = "libnvidia-ml.so.1";

inline constexpr int kNotSupported = 3;
inline constexpr int kFunctionNotFound = 13;

enum Sensor : unsigned { kDieSensor = 0 };

// NVML refuses to write a MIG instance's UUID into fewer bytes.
inline constexpr unsigned kTextSize = 96;

using Handle = void*;

struct Memory {
  unsigned long long total, free, used;
};

struct Utilisation {
  unsigned gpu, memory;
};

struct Process {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};

template <typename... Args>
struct Function {
  const char* name;
};

using TextFunction = Function<Handle, char*, unsigned>;
using ProcessFunction = Function<Handle, unsigned*, Process*>;

inline constexpr Function<> kInit{"nvmlInit_v2"};
inline constexpr Function<char*, unsigned> kDriverVersion{"nvmlSystemGetDriverVersion"};
inline constexpr Function<unsigned*> kCount{"nvmlDeviceGetCount_v2"};
inline constexpr Function<unsigned, Handle*> kByIndex{"nvmlDeviceGetHandleByIndex_v2"};
inline constexpr Function<const char*, Handle*> kByPciAddress{"nvmlDeviceGetHandleByPciBusId_v2"};
inline constexpr TextFunction kUuid{"nvmlDeviceGetUUID"};
inline constexpr TextFunction kName{"nvmlDeviceGetName"};
inline constexpr Function<Handle, unsigned*, unsigned*> kMigMode{"nvmlDeviceGetMigMode"};
inline constexpr Function<Handle, unsigned*> kInstanceSlots{"nvmlDeviceGetMaxMigDeviceCount"};
inline constexpr Function<Handle, unsigned, Handle*> kInstance{"nvmlDeviceGetMigDeviceHandleByIndex"};
inline constexpr Function<Handle, unsigned*> kGpuInstanceId{"nvmlDeviceGetGpuInstanceId"};
inline constexpr Function<Handle, unsigned*> kComputeInstanceId{"nvmlDeviceGetComputeInstanceId"};
inline constexpr Function<Handle, Memory*> kMemory{"nvmlDeviceGetMemoryInfo"};
inline constexpr Function<Handle, Utilisation*> kUtilisation{"nvmlDeviceGetUtilizationRates"};
inline constexpr Function<Handle, Sensor, unsigned*> kTemperature{"nvmlDeviceGetTemperature"};
inline constexpr Function<Handle, unsigned*> kMilliwatts{"nvmlDeviceGetPowerUsage"};
// Some releases write a longer record for _v3 of these two.
inline constexpr ProcessFunction kComputeProcesses{"nvmlDeviceGetComputeRunningProcesses_v2"};
inline constexpr ProcessFunction kGraphicsProcesses{"nvmlDeviceGetGraphicsRunningProcesses_v2"};

class Library {
 public:
  // `loaded` is what dlopen gave.
  explicit Library(void* loaded) : loaded_(loaded) {}

  template <typename... Args>
  int status(Function<Args...> function, std::type_identity_t<Args>... arguments) const {
    const auto found = reinterpret_cast<int (*)(Args...)>(dlsym(loaded_, function.name));
    return found != nullptr ? found(arguments...) : kFunctionNotFound;
  }

  template <typename... Args>
  bool call(Function<Args...> function, std::type_identity_t<Args>... arguments) const {
    return status(function, arguments...) == 0;
  }

  // For a function whose last arguments are a buffer and its size. Empty where it fails.
  template <typename... Args, typename... First>
  std::string string(Function<Args...> function, First... first) const {
    std::array<char, kTextSize + 1> buffer{};
    return call(function, first..., buffer.data(), kTextSize) ? buffer.data() : "";
  }

 private:
  void* loaded_;
};

}  // namespace gpufence::nvml
