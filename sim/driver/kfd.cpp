// The stand-in for AMD's kernel driver: /dev/kfd and the render nodes, as far as ROCm needs them to list its
// GPUs.
#include <linux/kfd_ioctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>

#include "driver.h"
#include "open_files.h"

namespace gpufence::sim {
namespace {

// ROCm maps a GPU's memory from these files. They are sparse, and each allocation gets a range of its own.
constexpr off_t kMappedBytes = off_t{1} << 40;
std::atomic<uint64_t> next_offset = 1 << 20;
std::atomic<uint32_t> next_event = 1;

// Every GPU is listed: ROCm has by now left out those whose render node it could not open.
void list_apertures(kfd_ioctl_get_process_apertures_new_args& request) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's interface passes pointers as numbers
  auto* list = reinterpret_cast<kfd_process_device_apertures*>(request.kfd_process_device_apertures_ptr);
  uint32_t count = 0;
  for (unsigned node = 0; count < request.num_of_nodes; ++node) {
    uint32_t id = 0;
    if (!(std::ifstream("/sys/class/kfd/kfd/topology/nodes/" + std::to_string(node) + "/gpu_id") >> id))
      break;
    if (id == 0) continue;
    list[count++] = {.lds_base = 1ULL << 48,
                     .lds_limit = (1ULL << 48) + UINT32_MAX,
                     .scratch_base = 2ULL << 48,
                     .scratch_limit = (2ULL << 48) + UINT32_MAX,
                     .gpuvm_base = 1 << 24,
                     .gpuvm_limit = (1ULL << 47) - 1,
                     .gpu_id = id};
  }
  request.num_of_nodes = count;
}

int answer_ioctl(unsigned long request, void* argument) {
  switch (static_cast<uint32_t>(request)) {
    case AMDKFD_IOC_GET_VERSION:
      *static_cast<kfd_ioctl_get_version_args*>(argument) = {KFD_IOCTL_MAJOR_VERSION,
                                                             KFD_IOCTL_MINOR_VERSION};
      return 0;
    case AMDKFD_IOC_GET_PROCESS_APERTURES_NEW:
      list_apertures(*static_cast<kfd_ioctl_get_process_apertures_new_args*>(argument));
      return 0;
    case AMDKFD_IOC_GET_CLOCK_COUNTERS: {
      auto& clocks = *static_cast<kfd_ioctl_get_clock_counters_args*>(argument);
      const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
      clocks.gpu_clock_counter = clocks.cpu_clock_counter = clocks.system_clock_counter =
          static_cast<uint64_t>(now.count());
      clocks.system_clock_freq = std::nano::den;
      return 0;
    }
    case AMDKFD_IOC_ALLOC_MEMORY_OF_GPU: {
      auto& allocation = *static_cast<kfd_ioctl_alloc_memory_of_gpu_args*>(argument);
      allocation.handle = allocation.mmap_offset = next_offset.fetch_add(allocation.size);
      return 0;
    }
    case AMDKFD_IOC_CREATE_EVENT: {
      auto& event = *static_cast<kfd_ioctl_create_event_args*>(argument);
      event.event_id = event.event_slot_index = next_event++;
      return 0;
    }
    case AMDKFD_IOC_WAIT_EVENTS:
      // No event ever comes, and the caller asks again.
      usleep(10'000);
      static_cast<kfd_ioctl_wait_events_args*>(argument)->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
      return 0;
    default:
      return 0;
  }
}

bool is_ours(int fd) {
  return is_open_as(fd, "/dev/kfd");
}

int open_node(const char* path) {
  // Debian's ROCm is older than the simulated card, and reads this only after it has opened /dev/kfd.
  setenv("HSA_OVERRIDE_GFX_VERSION", "9.0.10", 0);
  return open_in_memory(path, kMappedBytes);
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const StandInDriver gpufence_stand_in_amd{open_node, is_ours, answer_ioctl};

}  // namespace gpufence::sim
