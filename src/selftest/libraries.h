// Asking the installed GPU libraries which devices they see. Each is loaded with dlopen, so ask in a child.
#pragma once

#include <dlfcn.h>

#include <array>

#include "base/result.h"
#include "node/node.h"

namespace gpufence::selftest {

struct SeenDevice {
  int index = 0;                 // the library's own
  std::vector<std::string> ids;  // in forms that find_gpu takes, the most exact first
};

struct Answer {
  std::string version;
  std::vector<SeenDevice> devices;  // those that it can use, in its order; no software renderer
  std::string complaint;            // why it would not load or start, or use some device
  bool has_dead_indices = false;    // it also lists devices that it cannot use
};

// The finest thing that a library's ids tell apart.
enum class Grain { instance, gpu, card };

struct Library {
  const char* name;
  std::optional<Runtime> runtime;  // whose GPUs it must see; none where that depends on the drivers installed
  bool obeys_masks;                // and so has an order that gpufence sets
  Grain grain;
  Answer (*ask)();
  bool is_optional = false;  // many GPUs lack what it needs, so it has a column only where it can be tested
  const char* known_fault = nullptr;  // to tell whoever sees it fail
};

Answer ask_cuda();
Answer ask_nvml();
Answer ask_hip();
Answer ask_egl();
Answer ask_vulkan();
Answer ask_nvenc();

inline constexpr std::array kLibraries{
    Library{"CUDA", Runtime::cuda, true, Grain::instance, ask_cuda},
    Library{"NVML", Runtime::cuda, false, Grain::instance, ask_nvml},
    Library{"EGL", std::nullopt, false, Grain::gpu, ask_egl},
    Library{"Vulkan", std::nullopt, false, Grain::gpu, ask_vulkan},
    Library{"HIP", Runtime::rocm, true, Grain::card, ask_hip},
    Library{"NVENC", std::nullopt, false, Grain::gpu, ask_nvenc, true,
            "NVIDIA's drivers 570 and 580 often cannot encode or decode video while some of the node's GPUs "
            "are closed; run such a job with --fence env"},
};

// For the files that hold the functions above.
class Loaded {
 public:
  static constexpr int kNoSuchFunction = -1000;

  // The first of `names` that loads.
  static Result<Loaded> open(std::initializer_list<const char*> names);

  void* handle() const { return handle_; }

  template <typename Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(dlsym(handle_, name));
  }
  // For the usual kind, which returns a status.
  template <typename... Args>
  int call(const char* name, Args... arguments) const {
    auto* found = function<int(Args...)>(name);
    return found != nullptr ? found(arguments...) : kNoSuchFunction;
  }

 private:
  explicit Loaded(void* handle) : handle_(handle) {}

  void* handle_;
};

using Uuid = std::array<unsigned char, 16>;
// "24a2cfec-4cdc-e7a6-d728-8ff68c320f89".
std::string uuid_text(const Uuid& uuid);

}  // namespace gpufence::selftest
