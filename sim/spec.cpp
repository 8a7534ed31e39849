#include "spec.h"

#include <set>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace gpufence::sim {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view json;
};
constexpr BuiltIn kBuiltIn[] = {
#include "nodes.inc"
};

constexpr Vendor kVendors[] = {
    {"nvidia", "nvidia", "NVIDIA A100-SXM4-80GB", 0x10de, 0x20b2, 0x030200, 81920},
    {"amd", "amdgpu", "AMD Instinct MI300X", 0x1002, 0x74a1, 0x120000, 196608},
    {"intel", "i915", "Intel Data Center GPU Flex 170", 0x8086, 0x56c0, 0x038000, 16384},
    {"other", "virtio-pci", "Virtio GPU", 0x1af4, 0x1050, 0x038000, 0},
    {"display", "ast", "ASPEED Graphics Family", 0x1a03, 0x2000, 0x030000, 0},
};

constexpr unsigned kMaxCards = 1024;
constexpr unsigned kMaxNvidiaMinor = 253;  // 254 and 255 are nvidia-modeset and nvidiactl
constexpr unsigned kMaxDrmMinor = (1U << 20) - 1;
constexpr unsigned kMaxPartitions = 8;
constexpr unsigned kMaxMemoryMib = 1U << 30;

Result<void> check_keys(const Json& object, std::string_view known) {
  if (!object.is_object()) return fail("expected an object, not {}", one_line(object));
  for (const auto& item : object.items()) {
    const std::string& key = item.key();
    if (!contains(words(known), key)) return fail("unknown key \"{}\"", key).hint(text("known: {}", known));
  }
  return {};
}

Result<unsigned> number(const Json& object, std::string_view key, unsigned fallback, unsigned limit) {
  if (member(object, key).is_null()) return fallback;
  const int64_t value = integer_in(member(object, key)).value_or(-1);
  if (value < 0 || value > limit) return fail("\"{}\" must be a whole number from 0 to {}", key, limit);
  return static_cast<unsigned>(value);
}

Result<std::string> line(const Json& object, std::string_view key, std::string_view fallback) {
  if (member(object, key).is_null()) return std::string(fallback);
  std::string value = string_in(member(object, key)).value_or("");
  if (trim(value).empty() || has_text(value, "\n")) return fail("\"{}\" must be one line of text", key);
  return value;
}

Result<Json> list(const Json& object, std::string_view key) {
  if (!member(object, key).is_array()) return fail("\"{}\" must be a list", key);
  return member(object, key);
}

Result<PciAddress> parse_pci(std::string_view input) {
  if (input.size() == 12 && input[4] == ':' && input[7] == ':' && input[10] == '.') {
    const auto part = [&](size_t start, size_t size) {
      return parse_number<unsigned>(input.substr(start, size), 16).value_or(~0U);
    };
    const PciAddress pci{part(0, 4), part(5, 2), part(8, 2), part(11, 1)};
    if (pci.domain <= 0xffff && pci.bus <= 0xff && pci.device < 32 && pci.function < 8) return pci;
  }
  return fail("\"{}\" is not a PCI address such as 0000:0a:00.0", input);
}

std::string made_up_uuid(std::string_view prefix, const std::string& seed) {
  const std::string hex =
      text("{:016x}{:016x}", stable_hash(seed + " high half"), stable_hash(seed + " low"));
  return text("{}-{}-{}-{}-{}-{}", prefix, hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 4),
              hex.substr(16, 4), hex.substr(20));
}

// Hands out the numbers that a description leaves open, and refuses any that is given twice.
class Numbering {
 public:
  Result<void> claim(std::string_view kind, const std::string& value) {
    if (!taken_.insert(text("{} {}", kind, value)).second) return fail("{} {} is used twice", kind, value);
    return {};
  }

  Result<unsigned> nvidia_minor(const Json& entry) {
    const unsigned minor = TRY(number(entry, "minor", first_free("minor", next_nvidia_), kMaxNvidiaMinor));
    if (minor > kMaxNvidiaMinor) return fail("a node has at most {} NVIDIA GPUs", kMaxNvidiaMinor + 1);
    TRY(claim("minor", std::to_string(minor)));
    return minor;
  }

  // As in the kernel: cards from 0, render nodes from 128, and after 64 of a kind, both from 192.
  Result<unsigned> drm_minor(const Json& entry, std::string_view key) {
    const bool card = key == "card";
    unsigned minor = first_free("DRM minor", card ? next_card_ : next_render_);
    if (minor >= (card ? 64U : 192U)) minor = first_free("DRM minor", next_extended_);
    minor = TRY(number(entry, key, minor, kMaxDrmMinor));
    TRY(claim("DRM minor", std::to_string(minor)));
    return minor;
  }

 private:
  unsigned first_free(std::string_view kind, unsigned& next) const {
    while (taken_.contains(text("{} {}", kind, next))) ++next;
    return next;
  }

  std::set<std::string> taken_;
  unsigned next_nvidia_ = 0;
  unsigned next_card_ = 0;
  unsigned next_render_ = 128;
  unsigned next_extended_ = 192;
};

Result<std::string> read_uuid(const Json& entry, std::string_view prefix, const std::string& seed,
                              Numbering& numbering) {
  std::string uuid = TRY(line(entry, "uuid", made_up_uuid(prefix, seed)));
  if (has_text(uuid, " ")) return fail("\"uuid\" must be one word");
  TRY(numbering.claim("UUID", uuid));
  return uuid;
}

Result<std::vector<MigInstance>> read_mig(const Json& entry, const Card& card, Numbering& numbering) {
  std::vector<MigInstance> instances;
  for (const Json& item : TRY(list(entry, "mig"))) {
    TRY(check_keys(item, "gi ci profile memory_mib uuid"));
    MigInstance instance;
    instance.gi = TRY(number(item, "gi", static_cast<unsigned>(7 + instances.size()), 14));
    instance.ci = TRY(number(item, "ci", 0, 7));
    instance.memory_mib = TRY(number(item, "memory_mib", 9728, kMaxMemoryMib));
    instance.profile = TRY(line(item, "profile", "1g.10gb"));
    const std::string place = text("{}/{}/{}", card.pci.name(), instance.gi, instance.ci);
    TRY(numbering.claim("MIG instance", place));
    instance.uuid = TRY(read_uuid(item, "MIG", place, numbering));
    instances.push_back(std::move(instance));
  }
  if (instances.size() > 7) return fail("a GPU has at most 7 MIG instances");
  return instances;
}

Result<std::vector<DrmMinors>> read_drm(const Json& entry, const Card& card, Numbering& numbering) {
  std::vector<DrmMinors> drm;
  if (boolean_in(member(entry, "drm")) == false) return drm;
  // A card that can be partitioned has the nodes of every partition, in use or not.
  const size_t pairs = member(entry, "partitions").is_null() ? 1 : kMaxPartitions;
  const Json automatic;
  while (drm.size() < pairs) {
    const Json& given = drm.empty() ? entry : automatic;
    DrmMinors minors{TRY(numbering.drm_minor(given, "card"))};
    if (!card.is("display")) minors.render = TRY(numbering.drm_minor(given, "render"));
    drm.push_back(minors);
  }
  return drm;
}

Result<const Vendor*> read_vendor(const Json& entry) {
  const std::string name = lower(string_in(member(entry, "vendor")).value_or(""));
  for (const Vendor& vendor : kVendors) {
    if (vendor.name == name) return &vendor;
  }
  return fail("\"vendor\" must be nvidia, amd, intel, other or display");
}

Result<Card> read_card(const Json& entry, unsigned position, Numbering& numbering) {
  Card card;
  card.vendor = TRY(read_vendor(entry));
  TRY(check_keys(entry, text("vendor count pci model driver device_id numa_node memory_mib card{}{}{}",
                             card.is("display") ? "" : " render", card.is("amd") ? " partitions" : "",
                             card.is("nvidia") ? " uuid minor mig drm" : "")));
  card.pci = TRY(parse_pci(TRY(line(entry, "pci", PciAddress{position / 128, 16 + position % 128}.name()))));
  TRY(numbering.claim("PCI address", card.pci.name()));
  card.model = TRY(line(entry, "model", card.vendor->model));
  card.driver = TRY(line(entry, "driver", card.vendor->driver));
  if (has_text(card.driver, "/") || card.driver[0] == '.') return fail("\"driver\" must be a plain name");
  const auto id =
      parse_number<uint16_t>(TRY(line(entry, "device_id", text("{:x}", card.vendor->device_id))), 16);
  if (!id) return fail("\"device_id\" must be four hexadecimal digits");
  card.device_id = *id;
  card.numa_node = TRY(number(entry, "numa_node", 0, 63));
  card.memory_mib = TRY(number(entry, "memory_mib", card.vendor->memory_mib, kMaxMemoryMib));
  card.partitions = std::max(1U, TRY(number(entry, "partitions", 1, kMaxPartitions)));
  card.drm = TRY(read_drm(entry, card, numbering));
  if (card.is("nvidia")) {
    card.minor = TRY(numbering.nvidia_minor(entry));
    card.uuid = TRY(read_uuid(entry, "GPU", card.pci.name(), numbering));
    if (!member(entry, "mig").is_null()) card.mig = TRY(read_mig(entry, card, numbering));
  }
  return card;
}

Result<void> add_cards(const Json& entry, NodeSpec& node, Numbering& numbering) {
  const unsigned count = TRY(number(entry, "count", 1, kMaxCards));
  if (node.cards.size() + count > kMaxCards) return fail("a node has at most {} cards", kMaxCards);
  for (unsigned i = 0; i < count; ++i) {
    node.cards.push_back(TRY(read_card(entry, static_cast<unsigned>(node.cards.size()), numbering)));
  }
  return {};
}

Result<std::string> node_text(const std::string& name_or_path) {
  std::vector<std::string> names;
  for (const BuiltIn& node : kBuiltIn) {
    if (node.name == name_or_path) return std::string(node.json);
    names.emplace_back(node.name);
  }
  auto content = read_file(name_or_path);
  if (!content) return content.take_error().hint("the built-in nodes are: " + join(names, ", "));
  return content;
}

}  // namespace

std::string PciAddress::name() const {
  return text("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

bool NodeSpec::has(std::string_view vendor_name) const {
  return std::any_of(cards.begin(), cards.end(), [&](const Card& card) { return card.is(vendor_name); });
}

Result<NodeSpec> parse_node(const std::string& name, std::string_view content) {
  const Json document = TRY(parse_json(content));
  TRY(check_keys(document, "description driver_version gpus"));
  NodeSpec node{name, TRY(line(document, "driver_version", ""))};
  Numbering numbering;
  size_t position = 0;
  for (const Json& entry : TRY(list(document, "gpus"))) {
    if (auto added = add_cards(entry, node, numbering); !added) {
      return added.take_error().context(text("gpus[{}]", position));
    }
    ++position;
  }
  return node;
}

Result<NodeSpec> load_node(const std::string& name_or_path) {
  auto node = parse_node(name_or_path, TRY(node_text(name_or_path)));
  if (!node) return node.take_error().context(name_or_path);
  return node;
}

std::vector<std::vector<std::string>> built_in_nodes() {
  std::vector<std::vector<std::string>> rows;
  for (const BuiltIn& node : kBuiltIn) {
    const Json document = parse_json(node.json).value_or({});
    rows.push_back({std::string(node.name), string_in(member(document, "description")).value_or("")});
  }
  return rows;
}

}  // namespace gpufence::sim
