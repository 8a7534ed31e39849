// Holds src/node/nvml_api.h against NVIDIA's nvml.h. nvidia.bats adds a SAME_FUNCTION for each of ours.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "node/nvml_api.h"

using namespace gpufence::nvml;

static_assert(kNotSupported == NVML_ERROR_NOT_SUPPORTED &&
              kFunctionNotFound == NVML_ERROR_FUNCTION_NOT_FOUND);
static_assert(sizeof(nvmlReturn_t) == sizeof(int) && NVML_SUCCESS == 0);
static_assert(kTextSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE && kTextSize >= NVML_DEVICE_NAME_V2_BUFFER_SIZE &&
              kTextSize >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);

// Our type for one of theirs.
template <typename Theirs>
struct Ours : std::type_identity<Theirs> {};
template <typename Theirs>
struct Ours<Theirs*> : std::type_identity<typename Ours<Theirs>::type*> {};
template <>
struct Ours<nvmlDevice_t> : std::type_identity<Handle> {};

template <>
struct Ours<nvmlTemperatureSensors_t> : std::type_identity<Sensor> {};
static_assert(sizeof(Sensor) == sizeof(nvmlTemperatureSensors_t) && int{kDieSensor} == NVML_TEMPERATURE_GPU);

#define SAME_STRUCT(ours, theirs)                    \
  template <>                                        \
  struct Ours<theirs> : std::type_identity<ours> {}; \
  static_assert(sizeof(ours) == sizeof(theirs))
#define SAME_FIELD(theirs, their_field, our_field)                                          \
  static_assert(offsetof(Ours<theirs>::type, our_field) == offsetof(theirs, their_field) && \
                std::is_same_v<decltype(Ours<theirs>::type::our_field), decltype(theirs::their_field)>)

SAME_STRUCT(Memory, nvmlMemory_t);
SAME_FIELD(nvmlMemory_t, total, total);
SAME_FIELD(nvmlMemory_t, used, used);
SAME_STRUCT(Utilisation, nvmlUtilization_t);
SAME_FIELD(nvmlUtilization_t, gpu, gpu);
SAME_STRUCT(Process, nvmlProcessInfo_v2_t);
SAME_FIELD(nvmlProcessInfo_v2_t, pid, pid);
SAME_FIELD(nvmlProcessInfo_v2_t, usedGpuMemory, memory);

template <typename... Args>
const Function<typename Ours<Args>::type...> as_ours(nvmlReturn_t (*)(Args...));
#define SAME_FUNCTION(ours, theirs) static_assert(std::is_same_v<decltype(ours), decltype(as_ours(theirs))>)
