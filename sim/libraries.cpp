#include "libraries.h"

#include <cstdlib>

#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"

namespace gpufence::sim {

Result<NvidiaLibraries> find_nvidia_libraries() {
  const char* chosen = getenv("GPUFENCE_SIM_NVIDIA");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/cache/gpufence/nvidia";
  const std::string target = read_link(folder + "/lib/libcuda.so.1").value_or("");
  if (const auto version = after_prefix(target, "libcuda.so."))
    return NvidiaLibraries{folder, std::string(*version)};
  return fail("NVIDIA's libraries are not in {}, so the node has no CUDA, NVML or nvidia-smi",
              printable(folder))
      .hint("scripts/download-nvidia, in gpufence's source, fetches them");
}

}  // namespace gpufence::sim
