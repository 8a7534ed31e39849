#include "status/job_mapping.h"

#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "base/files.h"
#include "base/quote.h"
#include "base/trust.h"
#include "holds/ledger.h"
#include "node/discover.h"

namespace gpufence::status {
namespace {

constexpr time_t kLongestSilenceSeconds = 10;

// DCGM counts NVIDIA's GPUs as NVML does, in PCI order.
std::string file_name_of(const Node& node, const GpuRef& ref) {
  const auto index =
      std::count_if(node.gpus.begin(), node.gpus.begin() + value_of(ref.gpu),
                    [](const Gpu& gpu) { return gpu.runtime == Runtime::cuda && !gpu.excluded; });
  return ref.mig ? text("{}.{}", index, node[ref.gpu].mig[*ref.mig].gpu_instance) : std::to_string(index);
}

// The exporter takes a blank line for a job, and a job that is named twice would repeat a series.
std::map<std::string, std::string> files_for(const Node& node, const std::vector<Hold>& holds) {
  std::map<std::string, std::string> files;
  for (const Hold& hold : holds) {
    if (!hold.is_established() || hold.kind == kReservation) continue;
    const std::string line = printable(hold.job.empty() ? hold.id : hold.job) + "\n";
    for (const std::string& address : hold.gpus) {
      const std::optional<GpuRef> held = node.at_address(address);
      if (!held || node[held->gpu].runtime != Runtime::cuda) continue;
      for (const GpuRef& ref : node.smallest_parts({*held})) {
        std::string& content = files[file_name_of(node, ref)];
        if (("\n" + content).find("\n" + line) == std::string::npos) content += line;
      }
    }
  }
  return files;
}

Result<void> write_mapping(int folder, const std::vector<Hold>& holds) {
  const std::map<std::string, std::string> files = files_for(TRY(read_inventory("", Recall::roots)), holds);
  for (const auto& [name, content] : files) TRY(replace_file(folder, name, content, 0644));
  const std::vector<std::string> names = TRY(names_in(".", folder));
  for (const std::string& name : names) {
    if (!files.contains(name) && unlinkat(folder, name.c_str(), 0) != 0)
      return fail_errno("cannot remove {}/{}", kJobMappingFolder, name);
  }
  return {};
}

}  // namespace

// It looks every second, because a systemd path unit misses a change that comes while its command runs.
Result<void> keep_job_mapping() {
  TRY(make_directories(kJobMappingFolder, 0755));
  const Ledger ledger;
  for (std::optional<std::vector<Hold>> written;; sleep(1)) {
    const Fd folder = TRY(open_trusted(kJobMappingFolder));
    std::vector<Hold> holds = TRY(ledger.list()).holds;
    if (holds != written) TRY(write_mapping(folder.get(), holds));
    written = std::move(holds);
    // The sign of life that require_job_mapping looks for.
    if (utimensat(AT_FDCWD, kJobMappingFolder, nullptr, 0) != 0)
      return fail_errno("cannot write to {}", kJobMappingFolder);
  }
}

Result<void> require_job_mapping() {
  struct stat folder {};
  if (stat(kJobMappingFolder, &folder) == 0 && time(nullptr) - folder.st_mtime <= kLongestSilenceSeconds)
    return {};
  return fail("nothing keeps {} up to date", kJobMappingFolder);
}

}  // namespace gpufence::status
