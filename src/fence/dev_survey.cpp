#include "fence/dev_survey.h"

#include <dirent.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <array>

#include "base/files.h"
#include "base/text.h"
#include "node/driverless.h"
#include "node/guard_notice.h"
#include "node/reach.h"

namespace gpufence {
namespace {

constexpr std::array<std::string_view, 4> kRebuiltFolders{"/dev", "/dev/dri", "/dev/dri/by-path",
                                                          "/dev/nvidia-caps"};

// Apptainer cannot bind a folder that has mounts in it, so this one stays whole where it can. A capability
// that appears in it later is of no use without its GPU's node, and only a MIG instance shares that with
// others.
bool may_stay_whole(const std::string& folder, const Plan& plan) {
  return folder == "/dev/nvidia-caps" &&
         std::none_of(plan.needed_nodes.begin(), plan.needed_nodes.end(),
                      [&](const DeviceNode& device) { return device.path.starts_with(folder); });
}

Result<void> survey(const std::string& folder, const Plan& plan, DevSurvey& contents) {
  const Fd directory = TRY(open_directory(folder));
  Result<std::vector<DirectoryEntry>> entries = list_directory(directory);
  if (!entries) return entries.take_error().context(text("cannot list {}", folder));
  for (const DirectoryEntry& entry : *entries) {
    std::string path = text("{}/{}", folder, entry.name);
    // Inside a fence or a container, a device is a mount on top of a plain file.
    if (entry.type == DT_CHR || entry.type == DT_REG) {
      struct stat status {};
      if (fstatat(directory.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT) continue;
        return fail_errno("cannot examine {}", path);
      }
      if (S_ISCHR(status.st_mode) && plan.closes({major(status.st_rdev), minor(status.st_rdev)})) {
        if (!contents.needs_fence) {
          const Verdict verdict = verdict_on(path);
          contents.needs_fence =
              verdict == Verdict::open || verdict == Verdict::unknown ||
              (verdict == Verdict::denied_by_cgroup && read_guard_notice());  // which may open it later
        }
        ++contents.left_out;
        continue;
      }
    }
    contents.kept.push_back({path, entry.type, entry.type == DT_DIR && is_rebuilt_folder(path)});
    if (!contents.kept.back().is_rebuilt) continue;
    const auto [kept, left_out] = std::pair(contents.kept.size(), contents.left_out);
    TRY(survey(path, plan, contents));
    if (contents.left_out == left_out && may_stay_whole(path, plan)) {
      contents.kept.resize(kept);
      contents.kept.back().is_rebuilt = false;
    }
  }
  return {};
}

}  // namespace

Result<DevSurvey> survey_dev(const Plan& plan) {
  DevSurvey contents;
  TRY(survey("/dev", plan, contents));
  // A driver that loads later makes its nodes in the real /dev.
  const bool knows_no_gpu = plan.closed_nodes.empty() && plan.granted.empty();
  contents.needs_fence = contents.needs_fence || (knows_no_gpu && has_driverless_gpu());
  return contents;
}

bool is_rebuilt_folder(std::string_view path) {
  return contains(kRebuiltFolders, path);
}

}  // namespace gpufence
