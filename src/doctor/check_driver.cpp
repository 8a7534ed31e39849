// What the vendors' own libraries said, against what the rules predict; and who else is on the GPUs.
#include "base/text.h"
#include "doctor/checks.h"
#include "node/masks.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;

constexpr const char* kReadLog = "dmesg | grep -E 'NVRM|amdgpu'";

struct KnownStatus {
  int status;
  const char* meaning;
  const char* cause;
};

constexpr std::array kCudaStatuses{
    KnownStatus{2, "out of memory",
                "CUDA reserves much address space, which 'ulimit -v' or a sanitizer denies it"},
    KnownStatus{3, "initialization error",
                "the driver could not start a GPU, or nvidia-uvm is of another release"},
    KnownStatus{46, "devices are busy or unavailable",
                "the GPU is in exclusive mode and taken, or it needs a reset"},
    KnownStatus{100, "no CUDA-capable device is detected",
                "the driver could start none of the GPUs that it lists"},
    KnownStatus{101, "invalid device ordinal", "a GPU has failed, or the mask names one twice"},
    KnownStatus{214, "uncorrectable ECC error", "the GPU's memory has failed, and it needs a reset"},
    KnownStatus{304, "operating system call failed",
                "a sandbox denies CUDA a system call, or the writing of /proc"},
    KnownStatus{805, "MPS connection failed", "the MPS daemon has died, or its server cannot start"},
    KnownStatus{807, "MPS server not ready", "the MPS server is recovering from a client's fault"},
    KnownStatus{999, "unknown error", "nvidia-uvm is stuck, as after a suspend, or a GPU has failed"},
};

const char* runtime_name(Runtime runtime) {
  return runtime == Runtime::cuda ? "CUDA" : "HIP";
}

const Library& library_of(const Libraries& libraries, Runtime runtime) {
  return runtime == Runtime::cuda ? libraries.cuda : libraries.hip;
}

// Some releases of HIP give every partition the address of its card.
bool is_same(const Case& seen, const GpuRef& a, const GpuRef& b) {
  return seen.node[a.gpu].runtime == Runtime::cuda ? a == b
                                                   : seen.node[a.gpu].sysfs == seen.node[b.gpu].sysfs;
}

// With no mask, CUDA puts the fastest GPU first, so only a mask's order counts. A device that cannot be told
// apart, as where the driver has yet to learn a UUID, stands for any.
bool agrees(const Case& seen, const RuntimeView& view, const Answer& answer) {
  const Refs& expected = view.gpus;
  const auto is_instance = [](const GpuRef& ref) { return ref.mig.has_value(); };
  if (std::any_of(expected.begin(), expected.end(), is_instance)) return !answer.devices.empty();
  if (answer.devices.size() != expected.size()) return false;
  const bool is_ordered = !view.masks.empty() && (view.runtime != Runtime::cuda ||
                                                  seen.variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID");
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::optional<GpuRef> listed = identify(seen.node, answer.devices[i]);
    const auto matches = [&](const GpuRef& ref) { return !listed || is_same(seen, *listed, ref); };
    if (is_ordered ? !matches(expected[i]) : std::none_of(expected.begin(), expected.end(), matches))
      return false;
  }
  return true;
}

ComputeMode mode_of(const Case& seen, const GpuRef& ref) {
  const auto answer = seen.answers.find(Runtime::cuda);
  if (answer == seen.answers.end()) return ComputeMode::shared;
  for (const SeenDevice& device : answer->second.devices) {
    if (identify(seen.node, device) == ref) return device.mode;
  }
  return ComputeMode::shared;
}

// Who else computes on it; empty for nobody.
std::string others_on(const Case& seen, const GpuRef& ref) {
  constexpr size_t kMostNames = 3;
  std::vector<std::string> names;
  for (const Neighbour& neighbour : seen.neighbours.value_or(std::vector<Neighbour>())) {
    if (!common_gpus({neighbour.gpu}, {ref}).empty()) names.push_back(neighbour.description);
  }
  const size_t count = names.size();
  names.resize(std::min(count, kMostNames));
  return join(names, ", ") + (count > kMostNames ? text(" and {} more", count - kMostNames) : "");
}

Outcome refusal_by(const Case& seen, const GpuRef& ref) {
  const ComputeMode mode = mode_of(seen, ref);
  const std::string others = others_on(seen, ref);
  const std::string gpu = seen.title(ref);
  const Remedy share{Actor::administrator, "let processes share it",
                     text("nvidia-smi -i {} -c DEFAULT", seen.node[ref.gpu].pci)};
  if (mode == ComputeMode::prohibited) {
    return Diagnosis{Severity::error,
                     text("nobody may compute on {}", gpu),
                     "its compute mode is Prohibited",
                     "CUDA lists such a GPU, but gives error 46 to whoever uses it",
                     {share}};
  }
  // Under MPS its one process is the server.
  if (mode != ComputeMode::exclusive || others.empty() || seen.uses_mps) return {};
  return Diagnosis{
      Severity::error,
      text("another process has {} to itself", gpu),
      text("its compute mode is Exclusive_Process, and {} computes on it", others),
      "in that mode a second process gets error 46, 'busy or unavailable'",
      {{Actor::user, "let that process end, or take a GPU that is idle", "gpufence run --gpus 1 -- COMMAND"},
       share}};
}

}  // namespace

int cuda_status(const Case& seen) {
  const auto answer = seen.answers.find(Runtime::cuda);
  return answer == seen.answers.end() ? 0 : answer->second.status;
}

Outcome driver_failed(const Case& seen) {
  for (const auto& [runtime, answer] : seen.answers) {
    if (answer.complaint.empty() || !seen.libraries) continue;
    const bool is_cuda = runtime == Runtime::cuda;
    const std::array explanations{libcuda_stub(seen), driver_mismatch(seen), fabric_manager_missing(seen),
                                  mig_no_instance(seen)};
    if (is_cuda && std::any_of(explanations.begin(), explanations.end(), is_error)) continue;
    Diagnosis found{Severity::error,
                    text("{} does not start: {}", runtime_name(runtime), answer.complaint),
                    text("{} was loaded as this user, with this process's variables",
                         library_of(*seen.libraries, runtime).path),
                    is_cuda
                        ? "no rule explains it, so the library, the driver or a card is at fault"
                        : "this ROCm may not know the card, or HSA_OVERRIDE_GFX_VERSION names the wrong kind",
                    {{Actor::administrator, "read the driver's report", kReadLog}}};
    for (const KnownStatus& known : kCudaStatuses) {
      if (!is_cuda || known.status != answer.status) continue;
      found.cause = known.cause;
      if (!has_text(answer.complaint, ": ")) found.message += text(": {}", known.meaning);
    }
    if (!is_cuda)
      found.remedies.insert(found.remedies.begin(),
                            {Actor::user, "see what ROCm says of each card", "rocminfo"});
    return found;
  }
  return {};
}

Outcome driver_disagrees(const Case& seen) {
  if (mig_no_instance(seen)) return {};
  for (const RuntimeView& view : seen.views) {
    const auto entry = seen.answers.find(view.runtime);
    if (entry == seen.answers.end() || !view.is_known() || (view.runtime == Runtime::cuda && seen.uses_mps))
      continue;
    const Answer& answer = entry->second;
    if (!answer.complaint.empty() || agrees(seen, view, answer)) continue;
    std::vector<std::string> listed;
    listed.reserve(answer.devices.size());
    for (const SeenDevice& device : answer.devices) {
      const std::optional<GpuRef> ref = identify(seen.node, device);
      listed.push_back(ref ? seen.names({*ref}) : "an unknown device");
    }
    return Diagnosis{Severity::error,
                     text("{} lists other GPUs than it should", runtime_name(view.runtime)),
                     text("it lists {}, where the device nodes and the masks give {}",
                          listed.empty() ? "none" : join(listed, ", "), seen.names(view.gpus)),
                     "the driver could not start a GPU, or the library obeys a variable or a preloaded "
                     "library that doctor does not know",
                     {{Actor::user, "let gpufence set the variables", "gpufence run -- COMMAND"},
                      {Actor::administrator, "read the driver's report", kReadLog}}};
  }
  return {};
}

Outcome gpu_busy(const Case& seen) {
  const Refs used = seen.gpus_in_use();
  std::vector<std::string> shared;
  for (const GpuRef& ref : used) {
    if (Outcome refusal = refusal_by(seen, ref)) {
      // A program takes device 0, unless it was given more or told otherwise.
      const auto has_mask = [](const RuntimeView& view) { return !view.masks.empty(); };
      if (!seen.grant && ref != used.front() && std::none_of(seen.views.begin(), seen.views.end(), has_mask))
        refusal->severity = Severity::warning;
      return refusal;
    }
    if (const std::string others = others_on(seen, ref); !others.empty())
      shared.push_back(text("{} has {}", seen.title(ref), others));
  }
  if (shared.empty()) return {};
  return Diagnosis{
      Severity::note,
      text("other processes compute on {} of its GPUs", shared.size()),
      join(shared, "; "),
      "processes on one GPU share its memory and its time",
      {{Actor::user, "if they are not its own work, see who holds which GPU", "gpufence status"}}};
}

Outcome mps_foreign(const Case& seen) {
  if (seen.foreign_mps_socket.empty() || !seen.computes_with(Runtime::cuda)) return {};
  // A scheduler that hands out shares of a GPU sets this, and runs the daemon as root.
  // So a daemon is no reason to drain a node, either.
  const bool is_meant =
      seen.is_whole_node || (seen.job && seen.variable("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"));
  return Diagnosis{
      is_meant ? Severity::note : Severity::warning,
      "CUDA will go through the MPS daemon of another user",
      text("that daemon listens at {}", seen.foreign_mps_socket),
      "a daemon serves one user at a time, on GPUs of its own choice, and other users' programs hang",
      {{Actor::user, "point CUDA at a folder with no daemon",
        text(R"sh(export {}="$(mktemp -d)")sh", kMpsFolderVariable)},
       {Actor::administrator, "stop the daemon, as its owner", "echo quit | nvidia-cuda-mps-control"}}};
}

}  // namespace gpufence::doctor
