// The controls for MIG. The driver calls a GPU instance a partition, and a compute instance an execution
// partition.
#include <algorithm>

#include "controls.h"

namespace gpufence::sim {
namespace {

// The sizes of GPU instance that an A100 offers.
struct Profile {
  uint32_t slices, flags, eighths_of_memory;

  uint32_t compute_size() const { return flags >> 2; }
  uint32_t multiprocessors() const { return slices * 14; }
};
constexpr Profile kProfiles[] = {{1, 0x17, 1}, {2, 0x0e, 2}, {3, 0x09, 4}, {4, 0x05, 4}, {7, 0x00, 8}};
constexpr uint32_t kSlices = 7;

// An instance's name ends as in "MIG 3g.40gb".
const Profile& profile_of(const Instance& instance) {
  for (const Profile& profile : kProfiles) {
    if (instance.name.find(" " + std::to_string(profile.slices) + "g.") != std::string::npos) return profile;
  }
  return kProfiles[0];
}

struct ProfileInfo {
  uint32_t flags, engines, graphics_engines, gpcs, virtual_gpcs, graphics_gpcs, contexts, multiprocessors,
      copiers;
  uint32_t video_engines[4];
  uint64_t memory;
};
struct Profiles {
  uint32_t count;
  ProfileInfo list[20];
};
Status profiles(const Subject& subject, Profiles& p) {
  p.count = 0;
  for (const Profile& profile : kProfiles) {
    const uint32_t slices = profile.slices;
    p.list[p.count++] = {.flags = profile.flags,
                         .engines = slices,
                         .gpcs = slices,
                         .virtual_gpcs = slices,
                         .multiprocessors = profile.multiprocessors(),
                         .copiers = slices,
                         .memory = (uint64_t{subject.gpu->memory_mib} << 20) / 8 * profile.eighths_of_memory};
  }
  return kOk;
}

struct Span {
  uint64_t first, last;
};
struct Capacity {
  uint32_t flags, free_count;
  Span free_spans[8];
  uint32_t free_span_count, total_count;
};
Status capacity(const Subject&, Capacity& p) {
  for (const Profile& profile : kProfiles) {
    if (profile.flags == p.flags) p.total_count = kSlices / profile.slices;
  }
  return kOk;
}

struct GpuInstanceInfo {
  uint32_t gi, flags, engines, contexts, multiprocessors, copiers, video_engines[4], gpcs, virtual_gpcs;
  uint32_t graphics_gpcs, for_each_engine[4][8];
  uint64_t memory;
  Span span;
  bool valid, faulty;
  uint64_t valid_slots;
};
struct GpuInstances {
  GpuInstanceInfo list[8];
  uint32_t count;
  bool wants_all;
};
Status gpu_instances(const Subject& subject, GpuInstances& p) {
  p.count = 0;
  for (const Instance& instance : subject.gpu->instances) {
    if ((!p.wants_all && instance.gi != subject.gi) || p.count == std::size(p.list)) continue;
    const Profile& profile = profile_of(instance);
    p.list[p.count++] = {.gi = instance.gi,
                         .flags = profile.flags,
                         .engines = profile.slices,
                         .multiprocessors = profile.multiprocessors(),
                         .copiers = profile.slices,
                         .gpcs = profile.slices,
                         .virtual_gpcs = profile.slices,
                         .memory = uint64_t{instance.memory_mib} << 20,
                         .valid = true};
  }
  return kOk;
}

struct ComputeProfile {
  uint32_t size, graphics_gpcs, gpcs, contexts, multiprocessors;
};
struct ComputeProfiles {
  uint32_t count;
  ComputeProfile list[6];
};
Status compute_profiles(const Subject&, ComputeProfiles& p) {
  p.count = 0;
  for (const Profile& profile : kProfiles)
    p.list[p.count++] = {profile.compute_size(), 0, profile.slices, 0, profile.multiprocessors()};
  return kOk;
}

struct ComputeInstanceInfo {
  uint32_t gpcs, graphics_gpcs, contexts, copiers, video_engines[4], shared_engines, first_context;
  uint32_t multiprocessors, first_slice, size;
};
struct ComputeInstances {
  uint32_t count, ids[8];
  ComputeInstanceInfo list[8];
};
Status compute_instances(const Subject& subject, ComputeInstances& p) {
  p.count = 0;
  for (const Instance& instance : subject.gpu->instances) {
    if (instance.gi != subject.gi || p.count == std::size(p.ids)) continue;
    const Profile& profile = profile_of(instance);
    p.list[p.count] = {.gpcs = profile.slices,
                       .copiers = profile.slices,
                       .multiprocessors = profile.multiprocessors(),
                       .size = profile.compute_size()};
    p.ids[p.count++] = instance.ci;
  }
  return kOk;
}

struct GpuInstanceIds {
  uint32_t ids[9], count;
};
Status gpu_instance_ids(const Subject& subject, GpuInstanceIds& p) {
  p.count = 0;
  for (const Instance& instance : subject.gpu->instances) {
    if (p.count < std::size(p.ids) && std::count(p.ids, p.ids + p.count, instance.gi) == 0)
      p.ids[p.count++] = instance.gi;
  }
  return kOk;
}

struct ComputeInstanceIds {
  uint32_t count, ids[8];
  char uuids[8][41];
};
Status compute_instance_ids(const Subject& subject, ComputeInstanceIds& p) {
  p.count = 0;
  for (const Instance& instance : subject.gpu->instances) {
    if (instance.gi != subject.gi || p.count == std::size(p.ids)) continue;
    write_text(instance.uuid, p.uuids[p.count]);
    p.ids[p.count++] = instance.ci;
  }
  return kOk;
}

struct InstanceUuid {
  char bytes[16], text[41];
};
Status instance_uuid(const Subject& subject, InstanceUuid& p) {
  const Instance* instance = subject.instance();
  if (instance == nullptr) return kInvalidArgument;
  write_uuid_bytes(instance->uuid, p.bytes);
  write_text(instance->uuid, p.text);
  return kOk;
}

constexpr Control kControls[] = {
    control<gpu_instances>(0x20800175),
    control<capacity>(0x20800181),
    control<profiles>(0x20800185),
    control<gpu_instance_ids>(0x2080018b),
    control<compute_profiles>(0x208001a2),
    control<compute_instances>(0xc6370103),
    control<compute_instance_ids>(0xc6370104),
    control<instance_uuid>(0xc6380101),
};

}  // namespace

std::span<const Control> mig_controls() {
  return kControls;
}

}  // namespace gpufence::sim
