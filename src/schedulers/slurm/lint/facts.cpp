#include "schedulers/slurm/lint/facts.h"

#include "base/text.h"
#include "schedulers/slurm/lint/node_groups.h"
#include "schedulers/slurm/lint/syntax.h"
#include "schedulers/slurm/plugstack.h"

namespace gpufence::lint {
namespace {

class Collector {
 public:
  Collector(const SiteFiles& site, std::string folder, Sources& sources, std::vector<Fault>& faults)
      : site_(site), folder_(std::move(folder)), sources_(sources), faults_(faults) {}

  std::optional<SlurmFacts> collect() {
    const auto slurm = read(kSlurmConf, "slurm.conf", [&](const SlurmLine& line) { return add_nodes(line); });
    facts_.gres = read(kGresConf, "gres.conf", [&](const SlurmLine& line) { return add_devices(line); });
    facts_.cgroup = read(kCgroupConf, "cgroup.conf", [](const SlurmLine&) { return std::nullopt; });
    if (slurm) facts_.slurm = *slurm;
    read_plugins();
    read_namespaces();
    if (slurm && site_[kSlurmConf].empty() && is_absent(slurm->path)) {
      sources_.leave_out({{slurm->path, 0},
                          "there is no slurm.conf, so Slurm's other files were checked for syntax only",
                          "put slurm.conf beside them"});
      return std::nullopt;
    }
    if (!slurm) return std::nullopt;
    if (facts_.gres && !keep(grouper_.make_groups(facts_))) facts_.gres.reset();
    if (!facts_.gres) facts_.lines.clear();
    return std::move(facts_);
  }

 private:
  // True where there is no fault.
  bool keep(std::optional<Fault> fault) {
    if (fault) faults_.push_back(*fault);
    return !fault;
  }

  std::optional<SlurmSettings> read(const KnownFile& kind, const char* name, const SlurmVisitor& add_record) {
    SlurmSettings settings{site_[kind].empty() ? path_in(folder_, name) : site_[kind]};
    if (site_[kind].empty() && is_absent(settings.path)) return settings;
    const auto add = [&](const SlurmLine& line) -> std::optional<Fault> {
      if (auto fault = slurm_syntax_fault(line, kind)) return fault;
      if (line.first.is("NodeName") || line.first.is("Name")) return add_record(line);
      settings.by_lower_key[lower(line.first.key)] = {std::string(line.first.value), line.place()};
      return std::nullopt;
    };
    if (!keep(read_slurm_file(settings.path, sources_, add))) return std::nullopt;
    return settings;
  }

  std::optional<Fault> add_nodes(const SlurmLine& line) {
    if (!line.first.is("NodeName")) return std::nullopt;
    const auto gres = line.value("Gres");
    if (equals_ignoring_case(line.first.value, "DEFAULT")) {
      if (gres) default_gpus_ = gpus_in_gres(*gres);
      return std::nullopt;
    }
    GpuNodes nodes{line.place(), std::string(line.first.value), gres ? gpus_in_gres(*gres) : default_gpus_};
    if (nodes.gpus.empty()) return grouper_.add_nodes_without_gpus(nodes.names, nodes.place);
    facts_.nodes.push_back(std::move(nodes));
    return grouper_.add_nodes(facts_.nodes.back());
  }

  std::optional<Fault> add_devices(const SlurmLine& line) {
    DeviceLine device{parse_gres_line(line).value_or(GresLine{})};
    if (device.is_gpu && device.count && !slurm_count(*device.count)) {
      return syntax_fault(device.place, text("Count is {}, which is not a number", excerpt(*device.count)),
                          "write a number, or leave Count out", *device.count);
    }
    if (auto fault = grouper_.add_line(device)) return fault;
    facts_.lines.push_back(std::move(device));
    return std::nullopt;
  }

  void read_plugins() {
    std::string path = site_[kPlugstackConf];
    if (const auto chosen = facts_.slurm.get("PlugStackConfig").value)
      path = sources_.locate(*chosen, folder_);
    const Plugstack stack =
        read_plugstack(path.empty() ? path_in(folder_, "plugstack.conf") : path, sources_);
    keep(stack.fault);
    facts_.has_adapter =
        std::any_of(stack.plugins.begin(), stack.plugins.end(),
                    [](const SpankPlugin& plugin) { return plugin.name == "spank_gpufence.so"; });
  }

  // Slurm too looks for the flag as a part of the text, in any case.
  void read_namespaces() {
    const std::string path = path_in(folder_, "namespace.yaml");
    if (!has_text(lower(facts_.slurm.get("NamespaceType").value.value_or("")), "linux") || is_absent(path))
      return;
    keep(sources_.read(path, {path, 0}, [&](std::string_view content) -> std::optional<Fault> {
      Place place{path, 0};
      for (const std::string_view line : lines(content)) {
        ++place.line;
        if (has_text(lower(line.substr(0, line.find('#'))), "clone_newuser")) facts_.user_namespace = place;
      }
      return std::nullopt;
    }));
  }

  const SiteFiles& site_;
  std::string folder_;
  Sources& sources_;
  std::vector<Fault>& faults_;
  SlurmFacts facts_;
  NodeGrouper grouper_;
  std::vector<GpuCount> default_gpus_;
};

}  // namespace

Setting SlurmSettings::get(std::string_view key) const {
  const auto found = by_lower_key.find(lower(key));
  return found == by_lower_key.end() ? Setting{std::nullopt, {path, 0}} : found->second;
}

std::string NodeGroup::label() const {
  return size == 1 ? first_name : text("{} (and {})", first_name, counted(size - 1, "more node"));
}

std::optional<SlurmFacts> collect_slurm_facts(const SiteFiles& site, Sources& sources,
                                              std::vector<Fault>& faults) {
  for (const KnownFile* kind : {&kSlurmConf, &kGresConf, &kCgroupConf, &kPlugstackConf}) {
    if (!site[*kind].empty()) return Collector(site, folder_of(site[*kind]), sources, faults).collect();
  }
  return std::nullopt;
}

}  // namespace gpufence::lint
