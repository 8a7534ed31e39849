// CUDA, NVML and HIP. The calls are declared here or in nvml_api.h, so that building needs no toolkit.
#include "base/text.h"
#include "node/nvml_api.h"
#include "selftest/libraries.h"

namespace gpufence::selftest {
namespace {

using nvml::Handle;

Answer refusal(std::string version, const char* function, int status) {
  return {std::move(version),
          {},
          status == Loaded::kNoSuchFunction ? text("it has no {}", function)
                                            : text("{} gave error {}", function, status)};
}

void add_nvml_device(const nvml::Library& nvml, Handle device, unsigned index, Answer& answer) {
  answer.devices.push_back({static_cast<int>(index), {nvml.string(nvml::kUuid, device)}});
}

}  // namespace

Result<Loaded> Loaded::open(std::initializer_list<const char*> names) {
  std::string reason;
  for (const char* name : names) {
    if (void* handle = dlopen(name, RTLD_NOW | RTLD_LOCAL)) return Loaded(handle);
    const std::string said = dlerror();
    if (!said.starts_with(text("{}: cannot open shared object file", name))) reason = said;
  }
  return reason.empty() ? fail("{} is not installed", *names.begin()) : fail("{}", reason);
}

std::string uuid_text(const Uuid& uuid) {
  std::string digits;
  for (size_t i = 0; i < uuid.size(); ++i)
    digits += text("{}{:02x}", contains(std::array{4U, 6U, 8U, 10U}, i) ? "-" : "", uuid[i]);
  return digits;
}

Answer ask_cuda() {
  const Result<Loaded> cuda = Loaded::open({"libcuda.so.1"});
  if (!cuda) return {.complaint = cuda.error().message};
  int version = 0;
  cuda->call("cuDriverGetVersion", &version);
  Answer answer{text("{}.{}", version / 1000, version % 1000 / 10)};
  int count = 0;
  if (const int status = cuda->call("cuInit", 0U); status != 0)
    return refusal(answer.version, "cuInit", status);
  cuda->call("cuDeviceGetCount", &count);
  for (int index = 0; index < count; ++index) {
    int device = 0;
    Uuid uuid{};
    cuda->call("cuDeviceGet", &device, index);
    // Only the newer call gives a MIG instance's own UUID.
    if (cuda->call("cuDeviceGetUuid_v2", &uuid, device) != 0) cuda->call("cuDeviceGetUuid", &uuid, device);
    answer.devices.push_back({index, {"GPU-" + uuid_text(uuid), "MIG-" + uuid_text(uuid)}});
  }
  return answer;
}

Answer ask_nvml() {
  const Result<Loaded> loaded = Loaded::open({nvml::kLibrary});
  if (!loaded) return {.complaint = loaded.error().message};
  const nvml::Library nvml(loaded->handle());
  if (const int status = nvml.status(nvml::kInit); status != 0) return refusal("", nvml::kInit.name, status);
  Answer answer{text("driver {}", nvml.string(nvml::kDriverVersion))};
  unsigned count = 0;
  nvml.call(nvml::kCount, &count);
  for (unsigned index = 0; index < count; ++index) {
    Handle gpu = nullptr;
    if (!nvml.call(nvml::kByIndex, index, &gpu)) continue;
    const size_t before = answer.devices.size();
    unsigned slots = 0;
    nvml.call(nvml::kInstanceSlots, gpu, &slots);
    for (unsigned slot = 0; slot < slots; ++slot) {
      Handle instance = nullptr;
      if (nvml.call(nvml::kInstance, gpu, slot, &instance)) add_nvml_device(nvml, instance, index, answer);
    }
    if (answer.devices.size() == before) add_nvml_device(nvml, gpu, index, answer);
  }
  return answer;
}

Answer ask_hip() {
  const Result<Loaded> hip = Loaded::open({"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                                           "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"});
  if (!hip) return {.complaint = hip.error().message};
  int version = 0;
  hip->call("hipRuntimeGetVersion", &version);
  Answer answer{text("{}.{}", version / 10'000'000, version / 100'000 % 100)};
  int count = 0;
  if (const int status = hip->call("hipGetDeviceCount", &count); status != 0)
    return refusal(answer.version, "hipGetDeviceCount", status);
  for (int index = 0; index < count; ++index) {
    std::array<char, 32> pci{};
    hip->call("hipDeviceGetPCIBusId", pci.data(), static_cast<int>(pci.size() - 1), index);
    answer.devices.push_back({index, {pci.data()}});
  }
  return answer;
}

}  // namespace gpufence::selftest
