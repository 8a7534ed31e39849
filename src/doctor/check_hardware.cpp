// GPUs that cannot work, whoever opens them.
#include "base/text.h"
#include "doctor/checks.h"
#include "launch/launch.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;

bool uses(const Case& seen, HostIndex index) {
  const Refs used = seen.gpus_in_use();
  return std::any_of(used.begin(), used.end(), [&](const GpuRef& ref) { return ref.gpu == index; });
}

}  // namespace

Outcome gpu_unusable(const Case& seen) {
  Outcome found;
  for (const GpuRef& ref : seen.node.whole_gpus()) {
    const Gpu& gpu = seen.node[ref.gpu];
    const bool is_used = uses(seen, ref.gpu) || (!seen.grant && reachable_gpus(seen.node).empty());
    if (gpu.problem.empty() || gpu.excluded || (found && !is_used)) continue;
    found = Diagnosis{
        is_used ? Severity::error : Severity::note,
        text("{} cannot work", seen.title(ref)),
        text("at {}, {}", gpu.address, gpu.problem),
        "the card or its driver has failed, and CUDA may then fail for every process that can open it",
        {{Actor::user, "take a GPU that works", "gpufence run --gpus 1 -- COMMAND"},
         {Actor::administrator, "read the driver's report; as a rule the node needs its power cycled",
          "dmesg | grep -E 'NVRM|amdgpu'"}}};
    if (is_used) break;
  }
  return found;
}

Outcome gpu_without_driver(const Case& seen) {
  if (seen.driverless.empty()) return {};
  const GpuCard& card = seen.driverless.front();
  const bool is_nvidias = card.vendor == Vendor::nvidia;
  std::vector<std::string> places;
  places.reserve(seen.driverless.size());
  for (const GpuCard& one : seen.driverless) places.push_back(one.address);
  const auto works = [](const Gpu& gpu) {
    return gpu.runtime == Runtime::cuda || gpu.runtime == Runtime::rocm;
  };
  Diagnosis found{
      Severity::error,
      text("{} on the PCI bus {} no driver for computing",
           counted(places.size(), is_nvidias ? "NVIDIA card" : "AMD card"),
           places.size() == 1 ? "has" : "have"),
      text("{} is bound to {}", card.driver.empty() ? "no driver" : card.driver, join(places, ", ")),
      "the module is not built for this kernel, Secure Boot refuses it, or it could not start the card",
      {{Actor::administrator, "load the module, and read why it fails",
        is_nvidias ? "modprobe nvidia; dmesg | grep NVRM" : "modprobe amdgpu; dmesg | grep amdgpu"}}};
  if (!card.driver.empty()) {
    found.cause = "nouveau has taken the card, and CUDA needs NVIDIA's own driver";
    found.remedies = {{Actor::administrator, "install that driver, keep nouveau from loading, and reboot",
                       "echo blacklist nouveau >/etc/modprobe.d/no-nouveau.conf"}};
  }
  if (!seen.is_whole_node && std::any_of(seen.node.gpus.begin(), seen.node.gpus.end(), works))
    found.severity = seen.grant ? Severity::note : Severity::warning;
  return found;
}

Outcome mig_no_instance(const Case& seen) {
  Refs empty = seen.empty_mig_gpus;
  if (!seen.is_whole_node) std::erase_if(empty, [&](const GpuRef& ref) { return !uses(seen, ref.gpu); });
  if (empty.empty()) return {};
  std::vector<std::string> places;
  places.reserve(empty.size());
  for (const GpuRef& ref : empty) places.push_back(seen.node[ref.gpu].pci);
  const std::string chosen = join(places, ",");
  return Diagnosis{Severity::error,
                   text("MIG is on, with no instance, on {}", seen.names(empty)),
                   "NVML says that MIG is on, and /proc/driver/nvidia/capabilities lists no instance",
                   "with MIG on, CUDA can use only instances, and a reboot removes those",
                   {{Actor::administrator, "turn MIG off", text("nvidia-smi -i {} -mig 0", chosen)},
                    {Actor::administrator, "make an instance, here of the whole GPU",
                     text("nvidia-smi mig -i {} -cgi 0 -C", chosen)}}};
}

Outcome mig_one_instance(const Case& seen) {
  constexpr unsigned kFirstWithSeveral = 570;
  if (!seen.grant) return {};
  const Refs parts = seen.node.smallest_parts(seen.grant->gpus);
  const auto is_instance = [](const GpuRef& ref) { return ref.mig.has_value(); };
  if (parts.size() < 2 || std::none_of(parts.begin(), parts.end(), is_instance)) return {};
  const auto answer = seen.answers.find(Runtime::cuda);
  const bool lists_fewer = answer != seen.answers.end() && !answer->second.devices.empty() &&
                           answer->second.devices.size() < parts.size();
  const auto release = parse_number<unsigned>(split(seen.kernel_driver, '.').front());
  if (!lists_fewer && release.value_or(kFirstWithSeveral) >= kFirstWithSeveral) return {};
  return Diagnosis{
      Severity::note,
      "one process will use only the first MIG instance",
      text("{} has {}, under driver {}", seen.subject(), seen.names(parts), seen.kernel_driver),
      "before release 570, CUDA gives a process one instance; later ones give one of each GPU instance",
      {{Actor::user, "start a process for each instance", "gpufence run --gpus 1 -- COMMAND"}}};
}

Outcome fabric_manager_missing(const Case& seen) {
  const bool was_refused = cuda_status(seen) == kCudaNoFabric;
  if (!was_refused && (seen.unmanaged_switches == 0 || !seen.computes_with(Runtime::cuda))) return {};
  return Diagnosis{
      Severity::error,
      was_refused ? "the NVSwitches are not set up, so CUDA cannot start"
                  : "the node has NVSwitches, but nv-fabricmanager does not run",
      was_refused ? "cuInit gave error 802: system not yet initialized"
                  : text("/proc/driver/nvidia-nvswitch/devices lists {}, and no process has that name",
                         seen.unmanaged_switches),
      "until a fabric manager of the driver's own release has set them up, CUDA gives error 802",
      {{Actor::administrator, text("install the fabric manager of driver {}, and then", seen.kernel_driver),
        "systemctl enable --now nvidia-fabricmanager"}}};
}

}  // namespace gpufence::doctor
