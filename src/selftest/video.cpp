// NVIDIA's video encoder. Its two structures are declared here, so that building needs no headers; the tests'
// stand-in is compiled against the real ones.
#include "base/text.h"
#include "selftest/libraries.h"

namespace gpufence::selftest {
namespace {

using Handle = void*;

constexpr uint32_t kApiVersion = 11;  // that of release 455; later drivers accept it
constexpr uint32_t structure_version(uint32_t number) {
  return kApiVersion | number << 16 | 7U << 28;
}

struct SessionRequest {
  uint32_t version = structure_version(1);
  int device_type = 1;  // a CUDA context
  Handle device = nullptr;
  void* reserved = nullptr;
  uint32_t api_version = kApiVersion;
  std::array<uint32_t, 381> rest{};
};
struct FunctionList {
  uint32_t version = structure_version(2);
  uint32_t reserved = 0;
  std::array<void*, 27> first{};
  int (*close_session)(Handle) = nullptr;
  void* unused = nullptr;
  int (*open_session)(SessionRequest*, Handle*) = nullptr;
  std::array<void*, 288> rest{};
};

// Why CUDA's device `index` cannot encode; empty where it can.
std::string try_session(const Loaded& cuda, const FunctionList& nvenc, int index) {
  int device = 0;
  SessionRequest request;
  cuda.call("cuDeviceGet", &device, index);
  if (const int status = cuda.call("cuDevicePrimaryCtxRetain", &request.device, device); status != 0)
    return text("cuDevicePrimaryCtxRetain gave error {}", status);
  Handle session = nullptr;
  const int status = nvenc.open_session(&request, &session);
  if (session != nullptr) nvenc.close_session(session);
  cuda.call("cuDevicePrimaryCtxRelease_v2", device);
  return status == 0 ? "" : text("nvEncOpenEncodeSessionEx gave error {}", status);
}

}  // namespace

Answer ask_nvenc() {
  const Result<Loaded> library = Loaded::open({"libnvidia-encode.so.1"});
  if (!library) return {.complaint = library.error().message};
  const Result<Loaded> cuda = Loaded::open({"libcuda.so.1"});
  if (!cuda) return {.complaint = cuda.error().message};
  const Answer gpus = ask_cuda();
  FunctionList nvenc;
  if (const int status = library->call("NvEncodeAPICreateInstance", &nvenc); status != 0)
    return {.complaint = text("NvEncodeAPICreateInstance gave error {}", status)};
  uint32_t newest = 0;
  library->call("NvEncodeAPIGetMaxSupportedVersion", &newest);
  Answer answer{text("{}.{}", newest >> 4, newest & 0xf), {}, gpus.complaint};
  for (const SeenDevice& gpu : gpus.devices) {
    if (std::string problem = try_session(*cuda, nvenc, gpu.index); problem.empty()) {
      answer.devices.push_back(gpu);
    } else {
      answer.complaint = std::move(problem);
    }
  }
  return answer;
}

}  // namespace gpufence::selftest
