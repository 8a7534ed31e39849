#include "controls.h"

#include <algorithm>
#include <charconv>

namespace gpufence::sim {
namespace {

constexpr uint32_t kNoGpu = ~0U;
constexpr uint32_t kComputeClass = 0xc6c0;
constexpr uint32_t kGraphicsClass = 0xc697;

// Questions to the driver as a whole.

const Gpu* gpu_with_id(const Subject& subject, uint32_t id) {
  for (const Gpu& gpu : subject.state.gpus) {
    if (gpu.id() == id) return &gpu;
  }
  return nullptr;
}

struct Version {
  uint32_t size;
  char* texts[3];
};
Status version(const Subject& subject, Version& p) {
  for (char* text : p.texts) {
    if (text != nullptr) write_text(subject.state.version, {text, p.size});
  }
  p.size = static_cast<uint32_t>(subject.state.version.size() + 1);
  return kOk;
}

struct Ids {
  uint32_t ids[32];
};
Status attached_ids(const Subject& subject, Ids& p) {
  std::ranges::fill(p.ids, kNoGpu);
  std::ranges::transform(subject.state.gpus, p.ids, &Gpu::id);
  return kOk;
}

struct ProbedIds {
  Ids probed, excluded;
};
Status probed_ids(const Subject& subject, ProbedIds& p) {
  std::ranges::fill(p.excluded.ids, kNoGpu);
  return attached_ids(subject, p.probed);
}

struct IdInfo {
  uint32_t id, flags, device, subdevice;
};
Status id_info(const Subject& subject, IdInfo& p) {
  const Gpu* gpu = gpu_with_id(subject, p.id);
  if (gpu == nullptr) return kInvalidArgument;
  p = {p.id, 0, static_cast<uint32_t>(gpu - subject.state.gpus.data()), 0};
  return kOk;
}

struct Address {
  uint32_t id, domain;
  uint16_t bus, slot;
};
Status address(const Subject& subject, Address& p) {
  const Gpu* gpu = gpu_with_id(subject, p.id);
  if (gpu == nullptr) return kInvalidArgument;
  p = {p.id, gpu->domain, static_cast<uint16_t>(gpu->bus), static_cast<uint16_t>(gpu->slot)};
  return kOk;
}

// Returns the length.
uint32_t write_uuid(const Gpu& gpu, uint32_t flags, std::span<char> out) {
  constexpr uint32_t kBinary = 2;
  if ((flags & kBinary) != 0) {
    write_uuid_bytes(gpu.uuid, out);
    return 16;
  }
  write_text(gpu.uuid, out);
  return static_cast<uint32_t>(gpu.uuid.size() + 1);
}

struct UuidOfId {
  uint32_t id, flags;
  char uuid[256];
  uint32_t length;
};
Status uuid_of_id(const Subject& subject, UuidOfId& p) {
  const Gpu* gpu = gpu_with_id(subject, p.id);
  if (gpu == nullptr) return kInvalidArgument;
  p.length = write_uuid(*gpu, p.flags, p.uuid);
  return kOk;
}

// Sets one word, for the many answers that are the same on every GPU.
template <size_t kIndex>
struct Words {
  uint32_t words[kIndex + 1];
};
template <size_t kIndex, uint32_t kValue>
Status word(const Subject&, Words<kIndex>& p) {
  p.words[kIndex] = kValue;
  return kOk;
}

// What a GPU is: the smallest A100 that CUDA accepts, with two multiprocessors and one copy engine.

struct Uuid {
  uint32_t index, flags, length;
  char uuid[256];
};
Status uuid(const Subject& subject, Uuid& p) {
  p.length = write_uuid(*subject.gpu, p.flags, p.uuid);
  return kOk;
}

struct Name {
  uint32_t flags;
  char text[64];
};
Status name(const Subject& subject, Name& p) {
  write_text(subject.gpu->name, p.text);
  return kOk;
}

struct Classes {
  uint32_t count, classes[16];
};
Status classes(const Subject&, Classes& p) {
  p = {15,
       {kComputeClass, kGraphicsClass, 0xc56f, 0xc6b5, 0xc361, 0xc461, 0x90f1, 0x9067, 0xa06c, 0x50a0, 0x3e,
        0x40, 0x2080, 0xc637, 0xc638}};
  return kOk;
}

Status engines(const Subject&, Words<2>& p) {
  constexpr uint32_t kGraphics = 1;
  constexpr uint32_t kFirstCopier = 9;
  p = {{2, kGraphics, kFirstCopier}};
  return kOk;
}

Status architecture(const Subject&, Words<2>& p) {
  constexpr uint32_t kAmpere = 0x170;
  p = {{kAmpere, 0, 0xa1}};
  return kOk;
}

Status pci_ids(const Subject&, Words<0>& p) {
  p = {{0x20b210de}};
  return kOk;
}

struct Multiprocessors {
  uint16_t places[512][6];
  uint16_t count, clusters;
};
Status multiprocessors(const Subject&, Multiprocessors& p) {
  constexpr size_t kIdInCluster = 2;
  p.places[1][kIdInCluster] = 1;
  p.count = 2;
  p.clusters = 1;
  return kOk;
}

// Lists of facts: the caller sets each index, and the driver each value.

struct Fact {
  uint32_t index, value;
};
struct Facts {
  uint32_t count;
  Fact first;
};
template <uint32_t (*kValueOf)(const Subject&, uint32_t index)>
Status facts(const Subject& subject, Facts& p) {
  for (Fact& fact : std::span(&p.first, p.count)) fact.value = kValueOf(subject, fact.index);
  return kOk;
}

uint32_t gpu_fact(const Subject& subject, uint32_t index) {
  constexpr uint32_t kMigMode = 0x2a;
  if (index == kMigMode) return subject.gpu->mig_mode ? 1 : 2;
  return 0;
}

uint32_t bus_fact(const Subject& subject, uint32_t index) {
  enum : uint32_t { kType = 0, kBus = 0xf, kSlot = 0x10, kDomain = 0x2c, kPciExpress = 3 };
  switch (index) {
    case kType:
      return kPciExpress;
    case kBus:
      return subject.gpu->bus;
    case kSlot:
      return subject.gpu->slot;
    case kDomain:
      return subject.gpu->domain;
    default:
      return 0;
  }
}

uint32_t memory_fact(const Subject& subject, uint32_t index) {
  enum : uint32_t { kBar = 5, kRam = 7, kTotalRam = 8, kHeap = 9, kFree = 0x16, kCache = 0x1b };
  const Device* device = subject.instance();
  if (device == nullptr) device = subject.gpu;
  switch (index) {
    case kBar:
    case kRam:
    case kTotalRam:
    case kHeap:
      return device->memory_mib << 10;
    case kFree:
      return (device->memory_mib - device->used_mib) << 10;
    case kCache:
      return 1 << 20;
    default:
      return 1;
  }
}

struct EngineFacts {
  uint32_t count;
  Fact* facts;
};
Status engine_facts(const Subject&, EngineFacts& p) {
  enum : uint32_t { kVersion = 0xc, kWarps = 0xd, kThreadsInWarp = 0xe, kMultiprocessorsInCluster = 0x20 };
  for (Fact& fact : std::span(p.facts, p.count)) {
    fact.value = 1;
    if (fact.index == kVersion) fact.value = 0x802;
    if (fact.index == kWarps) fact.value = 64;
    if (fact.index == kThreadsInWarp) fact.value = 32;
    if (fact.index == kMultiprocessorsInCluster) fact.value = 2;
  }
  return kOk;
}

// What a GPU is doing.

// No header has the calls for utilisation. These two words are where NVML was seen to look.
constexpr auto kHasEngineCounters = word<1, 0xf>;
Status utilisation(const Subject& subject, Words<2>& p) {
  p.words[2] = subject.gpu->busy_percent;
  return kOk;
}

Status compute_mode(const Subject& subject, Words<0>& p) {
  enum : uint32_t { kShared = 0, kProhibited = 2, kExclusiveProcess = 3 };
  const std::string& mode = subject.gpu->compute_mode;
  p.words[0] = mode == "exclusive" ? kExclusiveProcess : mode == "prohibited" ? kProhibited : kShared;
  return kOk;
}

// The calls for power were found in the same way.
constexpr auto kHasPowerMeter = word<0, 1>;
Status milliwatts(const Subject& subject, Words<9>& p) {
  p.words[9] = subject.gpu->watts * 1000;
  return kOk;
}

// One sensor, on the GPU itself. The layout is that of THERMAL_SYSTEM_EXECUTE_V2 in later releases' headers.
struct ThermalInstruction {
  uint32_t status, was_executed, opcode, operands[8];
};
struct ThermalInstructions {
  uint32_t version[3], flags, succeeded, count;
  ThermalInstruction list[32];
};
Status thermal(const Subject& subject, ThermalInstructions& p) {
  enum : uint32_t { kTargets = 0x100, kTargetType = 0x101, kSensors = 0x500, kReading = 0x1500, kTheGpu = 1 };
  for (ThermalInstruction& each : std::span(p.list, std::min<size_t>(p.count, std::size(p.list)))) {
    if (each.opcode == kTargets || each.opcode == kSensors) each.operands[0] = 1;
    if (each.opcode == kTargetType) each.operands[1] = kTheGpu;
    if (each.opcode == kReading) each.operands[1] = subject.gpu->celsius;
    each.was_executed = 1;
  }
  p.succeeded = p.count;
  return kOk;
}

// Calls `visit` with each process of the subject, and with its instance if it has one.
template <typename Visit>
void each_process(const Subject& subject, Visit visit) {
  if (!subject.gi) {
    for (const Process& process : subject.gpu->processes) visit(process, nullptr);
  }
  for (const Instance& instance : subject.gpu->instances) {
    if (subject.gi.value_or(instance.gi) != instance.gi) continue;
    for (const Process& process : instance.processes) visit(process, &instance);
  }
}

struct Pids {
  uint32_t id_type, object_class, count, pids[950];
};
Status pids(const Subject& subject, Pids& p) {
  p.count = 0;
  each_process(subject, [&](const Process& process, const Instance*) {
    if (p.object_class == (process.graphics ? kGraphicsClass : kComputeClass) && p.count < std::size(p.pids))
      p.pids[p.count++] = process.pid;
  });
  return kOk;
}

struct PidInfo {
  uint32_t pid, index, status;
  uint64_t private_bytes, other_bytes[5];
  uint32_t ci, gi;
};
struct PidInfos {
  uint32_t count;
  PidInfo list[200];
};
Status pid_infos(const Subject& subject, PidInfos& p) {
  for (PidInfo& info : std::span(p.list, std::min<size_t>(p.count, std::size(p.list)))) {
    each_process(subject, [&](const Process& process, const Instance* instance) {
      if (process.pid != info.pid) return;
      info.status = kOk;
      info.private_bytes = uint64_t{process.memory_mib} << 20;
      info.gi = instance != nullptr ? instance->gi : ~0U;
      info.ci = instance != nullptr ? instance->ci : ~0U;
    });
  }
  return kOk;
}

constexpr Control kControls[] = {
    control<version>(0x101),
    control<attached_ids>(0x201),
    control<id_info>(0x202),
    control<id_info>(0x205),
    control<probed_ids>(0x214),
    control<address>(0x21b),
    control<uuid_of_id>(0x275),
    control<word<2, 3>>(0xd01),     // an object's address space: registers
    control<word<0, 1>>(0x800280),  // one subdevice
    control<classes>(0x800292),
    control<facts<gpu_fact>>(0x20800102),
    control<name>(0x20800110),
    control<compute_mode>(0x20800131),
    control<uuid>(0x2080014a),
    control<engines>(0x20800170),
    control<pids>(0x2080018d),
    control<pid_infos>(0x2080018e),
    control<engine_facts>(0x20801201),
    control<multiprocessors>(0x2080121b),
    control<word<4, 1>>(0x2080122a),  // the mask of GPCs
    control<word<5, 1>>(0x2080122b),  // the mask of TPCs
    control<facts<memory_fact>>(0x20801303),
    control<architecture>(0x20801701),
    control<pci_ids>(0x20801801),
    control<facts<bus_fact>>(0x20801823),
    control<word<16, 1>>(0x20802a0a),  // the mask of copy engines
    control<thermal>(0x20808513),
    control<kHasEngineCounters>(0x20809009),
    control<utilisation>(0x2080a097),
    control<kHasPowerMeter>(0x2080a612),
    control<milliwatts>(0x2080a613),
};

}  // namespace

const Instance* Subject::instance() const {
  for (const Instance& each : gpu->instances) {
    if (each.gi == gi && each.ci == ci.value_or(each.ci)) return &each;
  }
  return nullptr;
}

Status answer_control(const Subject& subject, uint32_t command, void* parameters, size_t size) {
  for (const std::span<const Control> table : {std::span<const Control>(kControls), mig_controls()}) {
    for (const Control& row : table) {
      if (row.command != command) continue;
      // The upper half of a command is the class that takes it, and in these tables only 0 is no part of a
      // GPU.
      if (command >> 16 != 0 && subject.gpu == nullptr) return kGpuLost;
      return size >= row.size ? row.answer(subject, parameters) : kInvalidArgument;
    }
  }
  return kOk;
}

void write_text(std::string_view text, std::span<char> out) {
  if (!out.empty()) out[text.copy(out.data(), out.size() - 1)] = '\0';
}

void write_uuid_bytes(std::string_view uuid, std::span<char> out) {
  std::string digits(uuid.substr(uuid.find('-') + 1));
  std::erase(digits, '-');
  digits.resize(32, '0');
  for (size_t i = 0; i < 16; ++i) {
    uint8_t byte = 0;
    std::from_chars(&digits[2 * i], &digits[2 * i] + 2, byte, 16);
    out[i] = static_cast<char>(byte);
  }
}

}  // namespace gpufence::sim
