#include "container/cdi.h"

#include "base/json.h"
#include "base/text.h"

namespace gpufence::container {
namespace {

// A document as its scalars in order, each under its keys: {"devices/containerEdits/deviceNodes/path", ...}.
// An entry with no value marks the start of a list's element.
struct Entry {
  std::string keys;
  std::optional<std::string> value;
};

void flatten(const Json& json, const std::string& keys, std::vector<Entry>& entries) {
  if (string_in(json)) entries.push_back({keys, string_in(json)});
  if (!json.is_structured()) return;
  for (const auto& [key, item] : json.items()) {
    if (json.is_array()) entries.push_back({keys, std::nullopt});
    flatten(item, json.is_array() ? keys : keys + "/" + key, entries);
  }
}

std::string_view scalar(std::string_view value) {
  if (value.starts_with('"') || value.starts_with('\'')) return split(value.substr(1), value[0]).front();
  return value.starts_with('#') ? "" : trim(value.substr(0, value.find(" #")));
}

// None where a part that could hold device nodes is written in another style.
std::optional<std::vector<Entry>> flatten_yaml(std::string_view content) {
  constexpr size_t kDeepest = 16;
  std::vector<Entry> entries;
  std::vector<std::pair<size_t, std::string>> open;  // the column and the keys of each enclosing mapping
  for (const std::string_view line : lines(content)) {
    size_t column = line.find_first_not_of(' ');
    if (trim(line).empty() || line[column] == '#' || line.starts_with("---")) continue;
    const bool is_element = line.substr(column).starts_with("- ") || trim(line) == "-";
    // A list may stand in the same column as its key.
    while (!open.empty() && open.back().first >= column + (is_element ? 1 : 0)) open.pop_back();
    const std::string above = open.empty() ? "" : open.back().second;
    if (is_element) {
      entries.push_back({above, std::nullopt});
      column = std::min(line.size(), line.find_first_not_of(' ', column + 1));
    }
    const auto pair = cut(line.substr(column), ':');
    const std::string_view raw = trim(pair ? pair->second : line.substr(column));
    const std::string keys = pair ? text("{}/{}", above, scalar(trim(pair->first))) : above;
    const bool may_hold_nodes = has_text(keys, "deviceNodes") || keys.ends_with("/containerEdits") ||
                                keys == "/devices" || has_text(keys, "{") || keys.ends_with("<<");
    if (may_hold_nodes && raw.find_first_of("[{*&") == 0 && raw != "[]" && raw != "{}") return std::nullopt;
    if (may_hold_nodes && has_text(keys, "{")) return std::nullopt;
    if (!pair) continue;
    if (!scalar(raw).empty()) entries.push_back({keys, std::string(scalar(raw))});
    if (scalar(raw).empty()) open.emplace_back(column, keys);
    if (open.size() > kDeepest) return std::nullopt;
  }
  return entries;
}

// hostPath, where it is given, says which node `path` is a copy of.
void add_node(Words& nodes, std::string_view key, const std::optional<std::string>& value) {
  if (key.empty() && !value) nodes.emplace_back();
  if (nodes.empty() || !value) return;
  if (key == "/hostPath" || (key == "/path" && nodes.back().empty())) nodes.back() = *value;
}

}  // namespace

std::vector<CdiDevice> parse_cdi(std::string_view content) {
  std::vector<Entry> entries;
  if (const Result<Json> json = parse_json(content)) {
    flatten(*json, "", entries);
  } else {
    entries = flatten_yaml(content).value_or(entries);
  }
  std::vector<CdiDevice> devices;
  CdiDevice common;
  for (const auto& [keys, value] : entries) {
    if (keys == "/kind") common.name = value.value_or("");
    if (keys == "/cdiVersion") common.version = value.value_or("");
    if (keys == "/devices" && !value) devices.emplace_back();
    if (const auto key = after_prefix(keys, "/containerEdits/deviceNodes"))
      add_node(common.nodes, *key, value);
    if (devices.empty()) continue;
    if (keys == "/devices/name") devices.back().name = value.value_or("");
    if (const auto key = after_prefix(keys, "/devices/containerEdits/deviceNodes"))
      add_node(devices.back().nodes, *key, value);
  }
  std::erase_if(devices, [&](const CdiDevice& device) { return device.name.empty() || common.name.empty(); });
  for (CdiDevice& device : devices) {
    device.name = common.name + "=" + device.name;
    device.version = common.version;
    append(device.nodes, common.nodes);
  }
  return devices;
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
