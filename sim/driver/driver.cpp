// NVIDIA's driver: its ioctls, and the tree of objects that a client allocates through them.
#include "driver.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

#include "controls.h"
#include "open_files.h"

namespace gpufence::sim {
namespace {

struct Object {
  uint32_t parent = 0;
  uint32_t object_class = 0;
  // What it is part of.
  std::optional<uint32_t> gpu_id;
  std::optional<uint32_t> gi;
  std::optional<uint32_t> ci;
};

struct Driver {
  std::mutex lock;
  std::map<std::pair<uint32_t, uint32_t>, Object> objects;  // by client and handle
  uint32_t next_handle = 0xc1d00001;
};

// Never destroyed, because the libraries still call while the process exits.
Driver& driver() {
  static auto* const the_driver = new Driver;
  return *the_driver;
}

bool is_ours(int fd) {
  return is_open_as(fd, "/dev/nvidia");
}

int failure(int number) {
  errno = number;
  return -1;
}

struct Card {
  uint32_t valid, domain;
  uint8_t bus, slot, function;
  uint16_t vendor_id, device_id;
  uint32_t id, interrupt;
  uint64_t apertures[4];
  uint32_t minor;
  char name[10];
};

void list_cards(const State& state, std::span<Card> cards) {
  std::ranges::fill(cards, Card{});
  for (size_t i = 0; i < std::min(cards.size(), state.gpus.size()); ++i) {
    const Gpu& gpu = state.gpus[i];
    cards[i] = {.valid = 1,
                .domain = gpu.domain,
                .bus = static_cast<uint8_t>(gpu.bus),
                .slot = static_cast<uint8_t>(gpu.slot),
                .vendor_id = 0x10de,
                .device_id = 0x20b2,
                .id = gpu.id(),
                .minor = gpu.minor};
  }
}

struct VersionCheck {
  uint32_t command, recognised;
  char version[64];
};

int check_version(const State& state, VersionCheck& check) {
  check.recognised = state.init_fault != "18" ? 1 : 0;
  return check.recognised != 0 ? 0 : failure(EINVAL);
}

// The request has two forms, which begin alike.
struct Allocation {
  uint32_t client, parent, handle, object_class;
  const void* parameters;
};
struct ShortAllocation : Allocation {
  uint32_t size, status;
};
struct LongAllocation : Allocation {
  const void* rights;
  uint32_t size, flags, status;
};

struct Subscription {
  uint64_t capability;
  uint32_t id;
};

Status allocate(const State& state, Allocation& request) {
  enum : uint32_t { kDevice = 0x80, kGpuInstance = 0xc637, kComputeInstance = 0xc638 };
  if (!state.init_fault.empty()) return kNotSupported;
  if (request.handle == 0) request.handle = driver().next_handle++;
  Object object = driver().objects[{request.client, request.parent}];
  if (request.object_class == kDevice) {
    const uint32_t number = *static_cast<const uint32_t*>(request.parameters);
    if (number >= state.gpus.size()) return kInvalidArgument;
    // As in the real driver, a GPU goes only to a process that has its node open.
    if (!has_open("/dev/nvidia" + std::to_string(state.gpus[number].minor))) return kNoPermission;
    object.gpu_id = state.gpus[number].id();
  } else if (request.object_class == kGpuInstance || request.object_class == kComputeInstance) {
    const auto& subscription = *static_cast<const Subscription*>(request.parameters);
    if (!is_ours(static_cast<int>(subscription.capability))) return kNoPermission;
    (request.object_class == kGpuInstance ? object.gi : object.ci) = subscription.id;
    // From now on, the client's handle for the GPU stands for the instance.
    driver().objects[{request.client, request.parent}].gi = object.gi;
  }
  object.parent = request.parent;
  object.object_class = request.object_class;
  driver().objects[{request.client, request.handle}] = object;
  return kOk;
}

struct Question {
  uint32_t client, object, command, flags;
  void* parameters;
  uint32_t size, status;
};

struct HandleInfo {
  uint32_t handle, index;
  uint64_t value;
};

Status describe_handle(uint32_t client, HandleInfo& info) {
  constexpr uint32_t kParent = 1;
  const Object& object = driver().objects[{client, info.handle}];
  info.value = info.index == kParent ? object.parent : object.object_class;
  return kOk;
}

Status answer(const State& state, const Question& question) {
  constexpr uint32_t kHandleInfo = 0xd02;
  if (question.command == kHandleInfo)
    return describe_handle(question.client, *static_cast<HandleInfo*>(question.parameters));
  const Object& object = driver().objects[{question.client, question.object}];
  Subject subject{state, nullptr, object.gi, object.ci};
  for (const Gpu& gpu : state.gpus) {
    if (gpu.id() == object.gpu_id) subject.gpu = &gpu;
  }
  return answer_control(subject, question.command, question.parameters, question.size);
}

int answer_ioctl(unsigned long request, void* argument) {
  enum : unsigned { kControl = 0x2a, kAllocate = 0x2b, kListCards = 200, kCheckVersion = 210 };
  const State state = read_state();
  const std::lock_guard held(driver().lock);
  const size_t size = _IOC_SIZE(request);
  switch (_IOC_TYPE(request) == 'F' ? _IOC_NR(request) : 0) {
    case kCheckVersion:
      return check_version(state, *static_cast<VersionCheck*>(argument));
    case kListCards:
      list_cards(state, {static_cast<Card*>(argument), size / sizeof(Card)});
      break;
    case kControl: {
      auto& question = *static_cast<Question*>(argument);
      question.status = answer(state, question);
      break;
    }
    case kAllocate: {
      const Status status = allocate(state, *static_cast<Allocation*>(argument));
      if (size == sizeof(ShortAllocation)) static_cast<ShortAllocation*>(argument)->status = status;
      if (size == sizeof(LongAllocation)) static_cast<LongAllocation*>(argument)->status = status;
      break;
    }
    default:
      break;
  }
  return 0;
}

int open_node(const char* path) {
  const std::string fault = read_state().init_fault;
  while (fault == "hang") pause();
  if (fault == "9") return failure(ENXIO);
  // The libraries map the GPU's registers, which here are zeros.
  constexpr off_t kMappedBytes = 1 << 24;
  return open_in_memory(path, kMappedBytes);
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const StandInDriver gpufence_stand_in_nvidia{open_node, is_ours, answer_ioctl};

}  // namespace gpufence::sim
