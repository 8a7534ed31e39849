// The libraries that selftest asks which devices they see. Each is loaded with dlopen, so ask in a child.
#pragma once

#include "node/runtimes.h"

namespace gpufence::selftest {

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

}  // namespace gpufence::selftest
