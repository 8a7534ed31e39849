#include "schedulers/gridengine/lint.h"

#include <array>
#include <cstdlib>

#include "base/text.h"
#include "schedulers/gridengine/tools.h"
#include "schedulers/linter.h"

namespace gpufence::gridengine {
namespace {

using lint::Report;
using lint::Rule;

void no_fence(const Cluster& cluster, Report& report) {
  if (cluster.settings.empty() || cluster.our_hook() != nullptr) return;
  const Row* row = find_setting(cluster.settings, "shepherd_cmd");
  report.add(Severity::note, row != nullptr ? row->place : Place{cluster.settings[0].place.file},
             "shepherd_cmd is not gpufence's here, so a job may open GPUs that it was not given",
             "see 'gpufence setup gridengine', or check the GPU host's own configuration");
}

void systemd_scope(const Cluster& cluster, Report& report) {
  const Row* row = find_setting(cluster.settings, "execd_params");
  if (row == nullptr || cluster.our_hook() == nullptr) return;
  for (const char* option : {"ENABLE_SYSTEMD=true", "ENABLE_SYSTEMD=1", "USE_CGROUPS=systemd"}) {
    if (!has_text(lower(row->value()), lower(option))) continue;
    report.add(Severity::error, row->place,
               text("{} would move jobs out of their fence, so all are refused", option),
               "put ENABLE_SYSTEMD=false in execd_params, or remove USE_CGROUPS=systemd");
  }
}

void own_login_daemon(const Cluster& cluster, Report& report) {
  for (const char* name : {"rsh_daemon", "rlogin_daemon", "qlogin_daemon"}) {
    const Row* row = find_setting(cluster.settings, name);
    if (row == nullptr || cluster.our_hook() == nullptr || lower(row->value()) == "builtin") continue;
    report.add(Severity::warning, row->place,
               text("{} is not builtin, so pam_systemd can move its sessions out of their fence", name),
               "set it and its _command to builtin, or give that daemon a PAM service without pam_systemd");
  }
}

void gpus_not_counted(const Cluster& cluster, Report& report) {
  if (cluster.attributes.empty() || counts_gpus(cluster.attributes, cluster.resources)) return;
  report.add(
      cluster.our_hook() != nullptr ? Severity::error : Severity::warning, {cluster.attributes[0].place.file},
      text("no consumable is called one of {}, so a fenced job gets no GPU", cluster.resources.describe()),
      "add 'gpu gpu INT <= YES YES 0 0' with qconf -mc, or name yours in the setting gridengine.resources");
}

void default_request(const Cluster& cluster, Report& report) {
  for (const Row& row : cluster.attributes) {
    if (!cluster.resources.has(row.words[0]) || !is_consumable(row) || row.words.size() < 7) continue;
    if (strtod(row.words[6].c_str(), nullptr) == 0) continue;
    report.add(
        Severity::warning, row.place,
        text("a job that does not ask for {} is charged the default, but gets no GPU", excerpt(row.words[0])),
        "set the default to 0, and put the request in sge_request");
  }
}

constexpr std::array kRules{
    Rule{"gridengine-no-fence", no_fence},
    Rule{"gridengine-systemd-scope", systemd_scope},
    Rule{"gridengine-login-daemon", own_login_daemon},
    Rule{"gridengine-gpus-not-counted", gpus_not_counted},
    Rule{"gridengine-default-request", default_request},
};

constexpr lint::KnownFile kSettings{.names = "sge_conf common/configuration",
                                    .patterns = "*/sge_conf* common/configuration"};
constexpr lint::KnownFile kAttributes{.names = "sge_complex", .patterns = "*/sge_complex*"};
constexpr std::array kFiles{&kSettings, &kAttributes};

void check(const lint::SiteFiles& site, lint::Inspection& inspection) {
  const auto read = [&](const std::string& path) {
    Table table;
    const auto parse = [&](std::string_view content) {
      table = parse_table(content, path);
      return std::optional<Fault>();
    };
    if (!path.empty()) inspection.keep(inspection.sources.read(path, {path}, parse));
    return table;
  };
  const Cluster cluster{read(site[kSettings]), read(site[kAttributes]),
                        GpuResources(load_config().value_or({}))};
  inspection.apply(kRules, cluster);
}

}  // namespace

const Row* Cluster::our_hook() const {
  const Row* row = find_setting(settings, "shepherd_cmd");
  return row != nullptr && row->value().ends_with("/gpufence/gridengine-shepherd") ? row : nullptr;
}

std::vector<Finding> check_cluster(const Cluster& cluster) {
  lint::Inspection inspection;
  inspection.apply(kRules, cluster);
  return std::move(inspection.findings);
}

constexpr lint::Linter kLinter{
    .files = kFiles,
    .file_names = "sge_conf sge_complex",
    .in_help = "of Grid Engine, only saved output of qconf: sge_conf and sge_complex",
    .check = check};

}  // namespace gpufence::gridengine
