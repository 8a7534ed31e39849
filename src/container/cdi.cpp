#include "container/cdi.h"

#include <yaml.h>

#include <span>

#include "base/text.h"

namespace gpufence::container {
namespace {

// The runtimes read a JSON specification as YAML too, and take a key in any letter case.
class Specification {
 public:
  explicit Specification(std::string_view content) {
    yaml_parser_t parser;
    if (content.empty() || yaml_parser_initialize(&parser) == 0) return;
    yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(content.data()),
                                 content.size());
    is_sure_ = yaml_parser_load(&parser, &document_) != 0;
    yaml_parser_delete(&parser);
  }
  Specification(const Specification&) = delete;
  Specification& operator=(const Specification&) = delete;
  ~Specification() { yaml_document_delete(&document_); }

  // No devices where one of their nodes may have gone unseen, since that node could be someone else's.
  std::vector<CdiDevice> devices() {
    const Value root = yaml_document_get_root_node(&document_);
    const std::string kind = scalar(at(root, "kind"));
    const std::string version = scalar(at(root, "cdiVersion"));
    const Words common = nodes(root);
    std::vector<CdiDevice> found;
    for (const Value device : list(at(root, "devices"))) {
      const std::string name = scalar(at(device, "name"));
      if (name.empty() || kind.empty()) continue;
      found.push_back({text("{}={}", kind, name), version, nodes(device)});
      append(found.back().nodes, common);
    }
    if (!is_sure_) found.clear();
    return found;
  }

 private:
  using Value = const yaml_node_t*;  // null for one that is absent

  static std::string scalar(Value value) {
    if (value == nullptr || value->type != YAML_SCALAR_NODE) return "";
    return {reinterpret_cast<const char*>(value->data.scalar.value), value->data.scalar.length};
  }

  Value at(Value mapping, std::string_view key) {
    if (mapping == nullptr || mapping->type != YAML_MAPPING_NODE) return nullptr;
    Value found = nullptr;
    for (const auto& pair : std::span(mapping->data.mapping.pairs.start, mapping->data.mapping.pairs.top)) {
      const std::string name = scalar(yaml_document_get_node(&document_, pair.key));
      const bool matches = equals_ignoring_case(name, key);
      // libyaml neither merges mappings nor refuses a repeated key.
      if (name == "<<" || (matches && found != nullptr)) is_sure_ = false;
      if (matches) found = yaml_document_get_node(&document_, pair.value);
    }
    return found;
  }

  std::vector<Value> list(Value sequence) {
    std::vector<Value> items;
    if (sequence == nullptr || sequence->type != YAML_SEQUENCE_NODE) return items;
    for (const int id : std::span(sequence->data.sequence.items.start, sequence->data.sequence.items.top))
      items.push_back(yaml_document_get_node(&document_, id));
    return items;
  }

  Words nodes(Value owner) {
    Words paths;
    for (const Value node : list(at(at(owner, "containerEdits"), "deviceNodes"))) {
      // hostPath, where it is given, says which node `path` is a copy of.
      const std::string host_path = scalar(at(node, "hostPath"));
      paths.push_back(host_path.empty() ? scalar(at(node, "path")) : host_path);
    }
    return paths;
  }

  yaml_document_t document_{};
  bool is_sure_ = false;
};

}  // namespace

std::vector<CdiDevice> parse_cdi(std::string_view content) {
  return Specification(content).devices();
}

bool is_cdi_name(std::string_view value) {
  const auto parts = cut(value, '=');
  return parts && !value.starts_with('/') && has_text(parts->first, "/");
}

std::vector<GpuRef> gpus_of(const Node& node, const CdiDevice& device) {
  const auto names_any = [&](const std::vector<DeviceNode>& nodes) {
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](const DeviceNode& candidate) { return contains(device.nodes, candidate.path); });
  };
  std::vector<GpuRef> refs;
  for (const GpuRef& whole : node.whole_gpus()) {
    const Gpu& gpu = node[whole.gpu];
    const size_t before = refs.size();
    for (size_t m = 0; m < gpu.mig.size(); ++m) {
      // The first capability is shared by the compute instances of one GPU instance.
      if (!gpu.mig[m].nodes.empty() && names_any({gpu.mig[m].nodes.back()})) refs.push_back({whole.gpu, m});
    }
    if (refs.size() == before && names_any(gpu.nodes)) refs.push_back(whole);
  }
  return refs;
}

std::optional<std::string> cdi_name_of(const Node& node, const GpuRef& ref,
                                       const std::vector<CdiDevice>& devices) {
  std::optional<std::string> found;
  for (const CdiDevice& device : devices) {
    if (!contains(device.nodes, node.nodes_of(ref).front().path)) continue;
    if (gpus_of(node, device) != std::vector{ref}) continue;
    if (!found || device.name.ends_with(node.id_of(ref))) found = device.name;
  }
  return found;
}

}  // namespace gpufence::container
