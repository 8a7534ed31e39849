// CUDA, NVML and HIP. The calls are declared here or in nvml_api.h, so that building needs no toolkit.
#include "node/runtimes.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/gpu_ids.h"
#include "node/nvml_api.h"

namespace gpufence {
namespace {

using nvml::Handle;

// `words` is what the library calls that status; it may be null.
Answer refusal(std::string version, const char* function, int status, const char* words = nullptr) {
  Answer answer{.version = std::move(version), .status = status};
  answer.complaint = status == Loaded::kNoSuchFunction ? text("it has no {}", function)
                                                       : text("{} gave error {}", function, status);
  if (words != nullptr && status != Loaded::kNoSuchFunction) answer.complaint += text(": {}", words);
  return answer;
}

void add_nvml_device(const nvml::Library& nvml, Handle device, unsigned index, Answer& answer) {
  answer.devices.push_back({static_cast<int>(index), {nvml.string(nvml::kUuid, device)}});
}

}  // namespace

Result<Loaded> Loaded::open_any(std::span<const char* const> names) {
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
  const Result<Loaded> cuda = Loaded::open({kCudaLibrary});
  if (!cuda) return {.complaint = cuda.error().message};
  int version = 0;
  cuda->call("cuDriverGetVersion", &version);
  Answer answer{text("{}.{}", version / 1000, version % 1000 / 10)};
  const auto refused = [&](const char* function, int status) {
    const char* words = nullptr;
    cuda->call("cuGetErrorString", status, &words);
    return refusal(answer.version, function, status, words);
  };
  int count = 0;
  if (const int status = cuda->call("cuInit", 0U); status != 0) return refused("cuInit", status);
  if (const int status = cuda->call("cuDeviceGetCount", &count); status != 0)
    return refused("cuDeviceGetCount", status);
  for (int index = 0; index < count; ++index) {
    constexpr int kComputeMode = 20;
    int device = 0;
    int mode = 0;
    Uuid uuid{};
    if (const int status = cuda->call("cuDeviceGet", &device, index); status != 0)
      return refused("cuDeviceGet", status);
    // Only the newer call gives a MIG instance's own UUID.
    int status = cuda->call("cuDeviceGetUuid_v2", &uuid, device);
    if (status != 0) status = cuda->call("cuDeviceGetUuid", &uuid, device);
    if (status != 0) return refused("cuDeviceGetUuid", status);
    cuda->call("cuDeviceGetAttribute", &mode, kComputeMode, device);
    answer.devices.push_back(
        {index, {"GPU-" + uuid_text(uuid), "MIG-" + uuid_text(uuid)}, static_cast<ComputeMode>(mode)});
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
  const Result<Loaded> hip = Loaded::open_any(kHipLibraries);
  if (!hip) return {.complaint = hip.error().message};
  int version = 0;
  hip->call("hipRuntimeGetVersion", &version);
  Answer answer{text("{}.{}", version / 10'000'000, version / 100'000 % 100)};
  int count = 0;
  if (const int status = hip->call("hipGetDeviceCount", &count); status != 0) {
    auto* words_for = hip->function<const char*(int)>("hipGetErrorString");
    return refusal(answer.version, "hipGetDeviceCount", status,
                   words_for != nullptr ? words_for(status) : nullptr);
  }
  for (int index = 0; index < count; ++index) {
    std::array<char, 32> pci{};
    const int status = hip->call("hipDeviceGetPCIBusId", pci.data(), static_cast<int>(pci.size() - 1), index);
    if (status != 0) return refusal(answer.version, "hipDeviceGetPCIBusId", status);
    answer.devices.push_back({index, {pci.data()}});
  }
  return answer;
}

Result<Answer> answer_of_child(const std::function<Result<Answer>()>& ask, int limit_ms) {
  const auto in_child = [&]() -> Result<std::string> { return one_line(encode_answer(TRY(ask()))); };
  return decode_answer(TRY(parse_json(TRY(ask_child(in_child, limit_ms)))));
}

Json encode_answer(const Answer& answer) {
  Json devices = Json::array();
  for (const SeenDevice& device : answer.devices)
    devices.push_back(
        Json{{"index", device.index}, {"ids", device.ids}, {"mode", static_cast<int>(device.mode)}});
  return Json{{"version", answer.version},
              {"devices", devices},
              {"complaint", answer.complaint},
              {"has_dead_indices", answer.has_dead_indices},
              {"status", answer.status}};
}

Answer decode_answer(const Json& json) {
  const auto number = [](const Json& object, const char* key) {
    return static_cast<int>(integer_in(member(object, key)).value_or(0));
  };
  Answer answer{string_in(member(json, "version")).value_or(""),
                {},
                string_in(member(json, "complaint")).value_or(""),
                boolean_in(member(json, "has_dead_indices")).value_or(false),
                number(json, "status")};
  for (const Json& item : member(json, "devices")) {
    answer.devices.push_back({number(item, "index"),
                              strings_in(member(item, "ids")).value_or(std::vector<std::string>()),
                              static_cast<ComputeMode>(number(item, "mode"))});
  }
  return answer;
}

std::optional<GpuRef> identify(const Node& node, const SeenDevice& device) {
  for (const std::string& id : device.ids) {
    if (const Result<GpuRef> ref = find_gpu(node, id)) return *ref;
  }
  return std::nullopt;
}

}  // namespace gpufence
