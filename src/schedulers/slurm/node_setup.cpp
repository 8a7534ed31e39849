#include "schedulers/slurm/node_setup.h"

#include <cstring>

#include "base/text.h"
#include "formats/hostlist.h"
#include "schedulers/slurm/conf_file.h"
#include "schedulers/slurm/gres_conf.h"

namespace gpufence {
namespace {

constexpr size_t kMaxNodesOnLine = size_t{1} << 20;

struct NodeEntry {
  std::string name;
  std::optional<std::string> gres;  // nothing for a dynamic node, whose Gres= is on slurmd's command line
  bool has_cgroup_plugin = false;
  bool has_gpu_type = false;
  std::string plugin_dir;
};

struct TypedGpu {
  std::string type;
  std::vector<std::string> files;
};

struct NodeGres {
  std::vector<GresLine> lines;
  std::string autodetect;
};

// The NodeName that this line gives to a node called `name`.
std::optional<std::string> node_name_on(const SlurmLine& line, std::string_view hosts,
                                        const std::string& name) {
  if (hostlist_contains(line.first.value, name)) return name;
  if (!hostlist_contains(hosts, name)) return std::nullopt;
  const auto all_hosts = expand_hostlist(hosts, kMaxNodesOnLine).value_or({});
  const auto all_names = expand_hostlist(line.first.value, kMaxNodesOnLine).value_or({});
  const auto position =
      static_cast<size_t>(std::find(all_hosts.begin(), all_hosts.end(), name) - all_hosts.begin());
  if (position >= all_names.size()) return std::nullopt;
  return all_names[position];
}

Result<NodeEntry> find_node(const std::string& path, const std::vector<std::string>& own_names) {
  std::vector<std::string> names = own_names;
  names.emplace_back("localhost");
  NodeEntry node;
  size_t best = names.size();
  std::string default_gres;
  bool allows_dynamic_nodes = false;
  Sources sources;
  const auto fault = read_slurm_file(path, sources, [&](const SlurmLine& line) -> std::optional<Fault> {
    if (line.first.is("TaskPlugin")) node.has_cgroup_plugin = has_cgroup_task_plugin(line.first.value);
    if (line.first.is("GresTypes")) node.has_gpu_type = slurm_list_has(line.first.value, "gpu");
    if (line.first.is("PluginDir")) node.plugin_dir = line.first.value;
    if (line.first.is("MaxNodeCount")) allows_dynamic_nodes = true;
    if (best == 0 || !line.first.is("NodeName")) return std::nullopt;
    if (equals_ignoring_case(line.first.value, "DEFAULT")) {
      if (const auto gres = line.value("Gres")) default_gres = *gres;
      return std::nullopt;
    }
    const std::string_view hosts = line.value("NodeHostname").value_or("");
    for (size_t i = 0; i < best; ++i) {
      if (auto name = node_name_on(line, hosts, names[i])) {
        node.name = std::move(*name);
        node.gres = line.value("Gres").value_or(default_gres);
        best = i;
      }
    }
    return std::nullopt;
  });
  if (node.gres) return node;
  if (fault) return fault->as_error();
  if (!allows_dynamic_nodes || own_names.empty()) {
    return fail("{} has no node called {}", path, join(own_names, " or "))
        .hint("set SLURMD_NODENAME to this node's NodeName, or SLURM_CONF to the file that slurmd reads");
  }
  node.name = own_names[0];
  return node;
}

Result<NodeGres> read_node_gres(const std::string& path, const NodeEntry& node) {
  // The default of a dynamic node. In releases that lack it, such a node has no GPU unless gres.conf says so.
  NodeGres gres{.autodetect = node.gres ? "" : "full"};
  if (is_absent(path)) return gres;
  std::string global;
  std::string local;
  Sources sources;
  const auto fault = read_slurm_file(path, sources, [&](const SlurmLine& line) -> std::optional<Fault> {
    if (line.first.is("AutoDetect")) global = autodetect_plugin(line.first.value).value_or("");
    if (line.first.is("NodeName") && !hostlist_contains(line.first.value, node.name)) return std::nullopt;
    auto entry = parse_gres_line(line);
    if (!entry) return std::nullopt;
    if (entry->autodetect && !entry->nodes.empty())
      local = autodetect_plugin(*entry->autodetect).value_or(local);
    if (entry->is_gpu) gres.lines.push_back(std::move(*entry));
    return std::nullopt;
  });
  if (fault) return fault->as_error();
  // slurmd collects the two kinds of line apart, and puts those without a NodeName first.
  std::stable_partition(gres.lines.begin(), gres.lines.end(),
                        [](const GresLine& line) { return line.nodes.empty(); });
  if (!gres.lines.empty() || !(local + global).empty()) gres.autodetect = local.empty() ? global : local;
  if (gres.autodetect == "off") gres.autodetect.clear();
  return gres;
}

Result<std::vector<TypedGpu>> gpus_on(const std::vector<GresLine>& lines) {
  std::vector<TypedGpu> gpus;
  for (const GresLine& line : lines) {
    auto files = expand_hostlist(line.files, kMaxGresFiles);
    if (!files) return files.take_error().context(text("{}:{}", line.place.file, line.place.line));
    if (line.multiple_files) {
      gpus.push_back({line.type, files.take()});
    } else {
      for (const std::string& file : *files) gpus.push_back({line.type, {file}});
    }
  }
  return gpus;
}

// Each type in slurm.conf takes its count of the GPUs in gres.conf, first come first served.
std::vector<std::vector<std::string>> take_gpus(std::vector<TypedGpu> gpus,
                                                const std::vector<GpuCount>& wanted) {
  std::vector<std::vector<std::string>> taken;
  for (GpuCount want : wanted) {
    for (TypedGpu& gpu : gpus) {
      if (want.count == 0) break;
      if (gpu.files.empty() || !(want.type.empty() || equals_ignoring_case(want.type, gpu.type))) continue;
      taken.push_back(std::exchange(gpu.files, {}));
      --want.count;
    }
  }
  return taken;
}

Result<std::vector<std::vector<std::string>>> order_gpus(const NodeEntry& node, const NodeGres& gres) {
  const std::vector<TypedGpu> gpus = TRY(gpus_on(gres.lines));
  const auto other_type = [&](const TypedGpu& gpu) { return !equals_ignoring_case(gpu.type, gpus[0].type); };
  if (!node.gres && gres.autodetect.empty() && std::any_of(gpus.begin(), gpus.end(), other_type)) {
    return fail("cannot tell how Slurm numbers the GPUs of {}: it has several types and is not in slurm.conf",
                node.name)
        .hint("give the node a NodeName line with its Gres=, or use AutoDetect");
  }
  const std::vector<GpuCount> wanted =
      node.gres ? gpus_in_gres(*node.gres) : std::vector<GpuCount>{{"", gpus.size()}};
  auto files = take_gpus(gpus, wanted);
  if (gres.autodetect.empty()) return files;
  uint64_t total = 0;
  for (const GpuCount& want : wanted) total += want.count;
  if (files.size() < total) files.clear();
  std::sort(files.begin(), files.end(), [](const auto& left, const auto& right) {
    return strverscmp(join(left, ",").c_str(), join(right, ",").c_str()) < 0;
  });
  return files;
}

Result<bool> constrains_devices(const std::string& path) {
  if (is_absent(path)) return false;
  bool wanted = false;
  bool disabled = false;
  Sources sources;
  const auto fault = read_slurm_file(path, sources, [&](const SlurmLine& line) -> std::optional<Fault> {
    if (const auto value = line.value("ConstrainDevices")) wanted = slurm_boolean(*value).value_or(false);
    if (const auto value = line.value("CgroupPlugin")) disabled = equals_ignoring_case(*value, "disabled");
    return std::nullopt;
  });
  if (fault) return fault->as_error();
  return wanted && !disabled;
}

}  // namespace

Result<SlurmNodeSetup> read_slurm_node_setup(const std::string& slurm_conf_path,
                                             const std::vector<std::string>& node_names) {
  const std::string folder = folder_of(slurm_conf_path);
  const NodeEntry node = TRY(find_node(slurm_conf_path, node_names));
  const NodeGres gres = TRY(read_node_gres(path_in(folder, "gres.conf"), node));
  SlurmNodeSetup setup;
  setup.gpu_files = TRY(order_gpus(node, gres));
  setup.autodetect = gres.autodetect;
  if (!gres.autodetect.empty()) {
    setup.undetected_files = order_gpus(node, {gres.lines}).value_or({});
    setup.masks_by_uuid = std::any_of(gres.lines.begin(), gres.lines.end(), [](const GresLine& line) {
      return slurm_list_has(line.flags.value_or(""), "env_uuid");
    });
  }
  setup.plugin_dir = node.plugin_dir;
  setup.assigns_gpus = node.has_gpu_type;
  const auto names_files = [](const GresLine& line) { return !line.files.empty(); };
  if (!gres.autodetect.empty() && node.gres &&
      std::none_of(gres.lines.begin(), gres.lines.end(), names_files))
    setup.detected_counts = gpus_in_gres(*node.gres);
  if (node.has_cgroup_plugin)
    setup.constrains_devices = TRY(constrains_devices(path_in(folder, "cgroup.conf")));
  return setup;
}

}  // namespace gpufence
