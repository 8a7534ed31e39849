#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "container/parent.h"
#include "holds/guard.h"
#include "node/guard_notice.h"

namespace gpufence::cli {
namespace {

constexpr const char* kDaemonSettings = "/etc/docker/daemon.json";

Json daemon_settings() {
  return parse_json(read_file(kDaemonSettings).value_or("")).value_or({});
}

// Docker's own default is systemd's driver where systemd runs with cgroup v2 alone.
std::string wanted_parent(const Json& settings) {
  const std::vector<std::string> options = list_at(settings, "exec-opts");
  const bool by_default = exists("/run/systemd/system") && exists("/sys/fs/cgroup/cgroup.controllers") &&
                          !contains(options, "native.cgroupdriver=cgroupfs");
  return container::name_for_engine(kContainersCgroup,
                                    by_default || contains(options, "native.cgroupdriver=systemd"));
}

// With cgroup v1 alone, the guard cannot tell a container's root from the machine's.
Result<void> require_cgroup_v2() {
  const Result<Fd> top = open_cgroup({CgroupVersion::v2, "/"});
  if (top || top.error().code != ENODEV) return {};
  return fail("cgroup v2 is not mounted here, so the guard cannot keep a container's root from a held GPU")
      .hint("boot with systemd.unified_cgroup_hierarchy=1, or set \"userns-remap\" in Docker's daemon.json");
}

}  // namespace

Result<std::string> docker_setup() {
  TRY(require_cgroup_v2());
  return text(
      "# A container runs as root, whom the guard exempts everywhere but in {0}.\n"
      "# 1. Start the service ('gpufence setup service'). Its unit starts that slice before Docker.\n"
      "# 2. Add this key to {1}:\n"
      "\"cgroup-parent\": \"{2}\"\n"
      "# 3. Run 'systemctl restart docker', which stops running containers unless \"live-restore\" is on.\n"
      "# A plain 'docker run' then opens no held GPU. 'gpufence container docker run' gets its own.\n",
      kContainersCgroup + 1, kDaemonSettings, wanted_parent(daemon_settings()));
}

Result<void> docker_check() {
  TRY(require_cgroup_v2());
  const Json settings = daemon_settings();
  if (const std::string parent = wanted_parent(settings); text_at(settings, "cgroup-parent") != parent)
    return fail("{} lacks \"cgroup-parent\": \"{}\"", kDaemonSettings, parent);
  if (!read_guard_notice()) return fail("no guard is in force").hint("see 'gpufence setup service'");
  return {};
}

}  // namespace gpufence::cli
