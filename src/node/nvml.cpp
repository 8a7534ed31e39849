#include "node/nvml.h"

#include <functional>

#include "base/json.h"
#include "base/subprocess.h"
#include "node/nvml_api.h"

namespace gpufence {
namespace {

using nvml::Handle;
using nvml::Library;

// This opens every GPU that it can reach. With NVML_INIT_FLAG_NO_ATTACH it would then find none.
Result<Library> start_nvml() {
  void* loaded = dlopen(nvml::kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (loaded == nullptr) return fail("{}", dlerror());
  const Library library(loaded);
  if (const int status = library.status(nvml::kInit); status != 0)
    return fail("nvmlInit gave error {}", status);
  return library;
}

using Question = std::function<Json(const Library&, Handle)>;

void ask_instances(const Library& nvml, Handle parent, const Gpu& gpu, const Question& question,
                   Json& answers) {
  unsigned slots = 0;
  if (gpu.mig.empty() || !nvml.call(nvml::kInstanceSlots, parent, &slots)) return;
  for (unsigned slot = 0; slot < slots; ++slot) {
    Handle instance = nullptr;
    unsigned gi = 0;
    unsigned ci = 0;
    if (nvml.call(nvml::kInstance, parent, slot, &instance) &&
        nvml.call(nvml::kGpuInstanceId, instance, &gi) &&
        nvml.call(nvml::kComputeInstanceId, instance, &ci)) {
      answers[text("{}/{}/{}", gpu.address, gi, ci)] = question(nvml, instance);
    }
  }
}

// The answers for those of `gpus` that are reachable, and for their instances, by address.
Result<Json> ask_each(const Node& node, const std::vector<GpuRef>& gpus, int limit_ms,
                      const Question& question, const Confinement& confine = {}) {
  const auto in_child = [&]() -> Result<std::string> {
    if (confine) confine(node, gpus);
    const Library nvml = TRY(start_nvml());
    Json answers = Json::object();
    for (const GpuRef& ref : gpus) {
      const Gpu& gpu = node[ref.gpu];
      Handle device = nullptr;
      if (gpu.runtime != Runtime::cuda || !gpu.reachable) continue;
      if (!nvml.call(nvml::kByPciAddress, gpu.pci.c_str(), &device)) continue;
      answers[gpu.address] = question(nvml, device);
      ask_instances(nvml, device, gpu, question, answers);
    }
    return one_line(answers);
  };
  Result<std::string> answer = ask_child(in_child, limit_ms);
  if (!answer) return answer.take_error().context("cannot ask NVML");
  return parse_json(*answer);
}

Json processes_on(const Library& nvml, Handle device, nvml::ProcessFunction function) {
  std::vector<nvml::Process> found(1024);
  auto count = static_cast<unsigned>(found.size());
  Json processes = Json::array();
  if (!nvml.call(function, device, &count, found.data())) return processes;
  for (unsigned i = 0; i < count; ++i)
    processes.push_back({{"pid", found[i].pid}, {"memory", found[i].memory}});
  return processes;
}

Json mig_mode_of(const Library& nvml, Handle device) {
  unsigned current = 0;
  unsigned pending = 0;
  const int status = nvml.status(nvml::kMigMode, device, &current, &pending);
  if (status != 0)
    return static_cast<int>(status == nvml::kNotSupported ? MigMode::unsupported : MigMode::unknown);
  return static_cast<int>(current != 0 ? MigMode::on : MigMode::off);
}

MigMode mig_mode_in(const Json& answer) {
  return static_cast<MigMode>(integer_in(answer).value_or(0));
}

Json usage_of(const Library& nvml, Handle device) {
  nvml::Memory memory{};
  nvml::Utilisation busy{};
  unsigned reading = 0;
  Json usage{{"mig", mig_mode_of(nvml, device)}, {"uuid", nvml.string(nvml::kUuid, device)}};
  if (nvml.call(nvml::kTemperature, device, nvml::kDieSensor, &reading)) usage["celsius"] = reading;
  if (nvml.call(nvml::kMilliwatts, device, &reading)) usage["watts"] = reading / 1000;
  if (nvml.call(nvml::kMemory, device, &memory)) {
    usage["used"] = memory.used;
    usage["total"] = memory.total;
  }
  if (nvml.call(nvml::kUtilisation, device, &busy)) usage["busy"] = busy.gpu;
  usage["compute"] = processes_on(nvml, device, nvml::kComputeProcesses);
  usage["graphics"] = processes_on(nvml, device, nvml::kGraphicsProcesses);
  return usage;
}

// An amount that is not available has all bits set, and so is no int64_t.
std::vector<NvmlProcess> processes_in(const Json& list) {
  std::vector<NvmlProcess> processes;
  for (const Json& entry : list) {
    processes.push_back({static_cast<pid_t>(integer_in(member(entry, "pid")).value_or(0)),
                         static_cast<uint64_t>(integer_in(member(entry, "memory")).value_or(0))});
  }
  return processes;
}

}  // namespace

bool lacks_uuids(const Node& node) {
  for (const Gpu& gpu : node.gpus) {
    if (gpu.runtime != Runtime::cuda || !gpu.reachable || !gpu.problem.empty()) continue;
    if (gpu.uuid.empty()) return true;
    for (const MigInstance& instance : gpu.mig) {
      if (instance.uuid.empty()) return true;
    }
  }
  return false;
}

Result<void> learn_uuids(Node& node, int limit_ms) {
  const Json answers =
      TRY(ask_each(node, node.whole_gpus(), limit_ms, [](const Library& nvml, Handle device) {
        return Json{{"uuid", nvml.string(nvml::kUuid, device)}, {"model", nvml.string(nvml::kName, device)}};
      }));
  for (const auto& [address, answer] : answers.items()) {
    const auto ref = node.at_address(address);
    if (!ref) continue;
    Gpu& gpu = node.gpus[value_of(ref->gpu)];
    std::string& uuid = ref->mig ? gpu.mig[*ref->mig].uuid : gpu.uuid;
    if (uuid.empty()) uuid = string_in(member(answer, "uuid")).value_or("");
    if (ref->mig) gpu.mig[*ref->mig].model = string_in(member(answer, "model")).value_or("");
  }
  return {};
}

Result<std::vector<MigMode>> ask_nvml_for_mig_modes(const Node& node, const std::vector<GpuRef>& gpus,
                                                    int limit_ms, const Confinement& confine) {
  const Json answers = TRY(ask_each(node, gpus, limit_ms, mig_mode_of, confine));
  std::vector<MigMode> modes;
  modes.reserve(gpus.size());
  for (const GpuRef& ref : gpus) modes.push_back(mig_mode_in(member(answers, node.address_of(ref))));
  return modes;
}

Result<std::vector<NvmlUsage>> ask_nvml_for_usage(const Node& node, int limit_ms) {
  const Json answers = TRY(ask_each(node, node.whole_gpus(), limit_ms, usage_of));
  std::vector<NvmlUsage> usages;
  for (const auto& [address, answer] : answers.items()) {
    if (const auto ref = node.at_address(address)) {
      usages.push_back({*ref, integer_in(member(answer, "used")), integer_in(member(answer, "total")),
                        integer_in(member(answer, "busy")), processes_in(member(answer, "compute")),
                        processes_in(member(answer, "graphics")), mig_mode_in(member(answer, "mig")),
                        integer_in(member(answer, "celsius")), integer_in(member(answer, "watts")),
                        string_in(member(answer, "uuid")).value_or("")});
    }
  }
  return usages;
}

}  // namespace gpufence
