#include "fence/variables.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "node/guard_notice.h"
#include "node/masks.h"

namespace gpufence {
namespace {

bool goes_through_mps(const Node& node, const std::vector<GpuRef>& gpus, const Process& process) {
  const auto is_cuda = [&](const GpuRef& ref) { return node[ref.gpu].runtime == Runtime::cuda; };
  if (std::none_of(gpus.begin(), gpus.end(), is_cuda)) return false;
  const Environment& variables = process.environment;
  // Root does not follow a path that another user chose. UUIDs are right with or without a daemon.
  if (variables.has(kMpsFolderVariable) && geteuid() == 0 && process.uid != 0) return true;
  const std::string socket = mps_socket([&](std::string_view name) { return variables.get(name); });
  struct stat status {};
  return lstat(socket.c_str(), &status) == 0 && S_ISSOCK(status.st_mode);
}

}  // namespace

std::vector<VariableChange> variables_for(const Node& node, VariableRequest request, const Process& process) {
  if (goes_through_mps(node, request.gpus, process) ||
      (request.fence == FenceKind::env && read_guard_notice()))
    request.format = IdFormat::uuid;
  return plan_variables(node, request, process.environment);
}

}  // namespace gpufence
