#include "schedulers/slurm/lint/files.h"

#include <array>

#include "schedulers/slurm/ambiguity.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/lint/rules.h"
#include "schedulers/slurm/tools.h"

namespace gpufence::lint {

constexpr KnownFile kSlurmConf{.names = "slurm.conf",
                               .patterns = "*/*slurm*.conf*",
                               .find = [] { return find_slurm_conf(Environment::current()); },
                               .shares_a_folder = true};
constexpr KnownFile kGresConf{.names = "gres.conf", .patterns = "*/*gres*.conf*", .shares_a_folder = true};
constexpr KnownFile kCgroupConf{
    .names = "cgroup.conf", .patterns = "*/*cgroup*.conf*", .shares_a_folder = true};
constexpr KnownFile kPlugstackConf{.names = "plugstack.conf", .patterns = "*/plugstack*"};

namespace {

constexpr KnownFile kSshdStack{.names = "pam.d/sshd",
                               .patterns = "*/sshd */sshd.*",
                               .usual = "/etc/pam.d/sshd /usr/lib/pam.d/sshd /usr/etc/pam.d/sshd"};
// "slurm-gres.conf" is a gres.conf.
constexpr std::array kFiles{&kSlurmConf, &kGresConf, &kCgroupConf, &kPlugstackConf, &kSshdStack};

void check(const SiteFiles& files, Inspection& inspection) {
  SlurmSite site{collect_slurm_facts(files, inspection.sources, inspection.faults)};
  inspection.refuse_byte_order_marks();
  if (site.slurm) apply_offer_rule(*site.slurm, inspection);
  if (site.slurm && site.slurm->nodes.empty()) site.slurm.reset();
  if (const std::string path = files[kSshdStack]; !path.empty()) {
    PamStack stack = read_pam_stack(path, inspection.sources);
    if (inspection.keep(stack.fault)) site.sshd_stack = std::move(stack.modules);
  }
  apply_cluster_rules(site, inspection);
  apply_gres_rules(site, inspection);
  // The files alone do not show the order of a node's minors, or its cards.
  const std::optional<std::string> own = kSlurmConf.find();
  if (!site.slurm || !own || real_path(*own) != real_path(site.slurm->slurm.path)) return;
  apply_card_rules(*site.slurm, inspection);
  if (auto found = find_ambiguous_numbers(site.slurm->has_adapter))
    merge_findings(inspection.findings, {*found});
}

}  // namespace
}  // namespace gpufence::lint

constexpr gpufence::lint::Linter gpufence::kSlurmLinter{
    .files = lint::kFiles,
    .subfolders = "slurm slurm-llnl",
    .file_names = "slurm.conf gres.conf cgroup.conf plugstack.conf pam.d/sshd",
    .in_help = "slurm.conf and the files beside it, and sshd's PAM file",
    .check = lint::check};
