#include "container/requests.h"

#include <fnmatch.h>

#include <array>

#include "base/quote.h"
#include "base/text.h"
#include "launch/choice.h"
#include "node/gpu_ids.h"

namespace gpufence::container {
namespace {

using Refs = std::vector<GpuRef>;

constexpr std::string_view kNvidiaDevices = "NVIDIA_VISIBLE_DEVICES";
constexpr std::array<std::string_view, 5> kMasks{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                                 "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
                                                 "ZE_AFFINITY_MASK"};

// Comma-separated values, where double quotes protect commas.
Words csv_fields(std::string_view input) {
  Words fields(1);
  bool quoted = false;
  for (const char c : input) {
    if (c == '"') quoted = !quoted;
    if (c == ',' && !quoted) fields.emplace_back();
    if (c != '"' && (c != ',' || quoted)) fields.back() += c;
  }
  return fields;
}

Error beyond_grant(const Node& node, const Grant& grant, const Flag& flag, std::string_view what) {
  const std::string owner = grant.job || grant.from_enclosing_run ? owner_of(grant) : "this launch";
  return fail("'{}' {}", shell_line(flag.words), what)
      .hint(text("the GPUs of {} are: {}", owner, node.describe(grant.gpus)))
      .hint(grant.job
                ? "leave that option out: gpufence gives the container those"
                : "leave that option out, and choose before the runtime's name, with --gpu-ids or --gpus");
}

class Requests {
 public:
  Requests(const Node& node, const Grant& grant, const Host& host)
      : node_(node), grant_(grant), host_(host) {}

  Refs wanted() const { return asked_ ? wanted_ : grant_.gpus; }

  // What is to stand in the option's place.
  Result<std::vector<Flag>> take(const Flag& flag) {
    if (flag.name == "gpus") return take_gpus(flag);
    if (flag.name == "env") return take_variable(flag);
    if (flag.name == "device" && is_cdi_name(flag.value)) return take_cdi_names(flag);
    return std::vector{flag};
  }

 private:
  Result<void> want(const Flag& flag, const Refs& refs) {
    for (const GpuRef& ref : refs) {
      if (common_gpus({ref}, grant_.gpus).empty())
        return beyond_grant(node_, grant_, flag,
                            text("asks for GPU {}, which is not yours", node_.describe(ref)));
    }
    for (const GpuRef& ref : common_gpus(refs, grant_.gpus)) {
      if (common_gpus({ref}, wanted_).empty()) wanted_.push_back(ref);
    }
    asked_ = true;
    return {};
  }

  Result<void> want_ids(const Flag& flag, std::string_view ids) {
    if (ids == "all") return want(flag, grant_.gpus);
    if (ids.empty() || ids == "void") return want(flag, {});
    if (is_cdi_name(ids)) {
      for (const std::string_view name : split(ids, ',')) TRY(want_cdi_name(flag, name));
      return {};
    }
    Result<Refs> refs = parse_gpu_ids(node_, ids);
    if (!refs) return refs.take_error().context(shell_line(flag.words));
    return want(flag, *refs);
  }

  Result<void> want_count(const Flag& flag, std::string_view word) {
    if (word == "all" || word == "-1") return want(flag, grant_.gpus);
    const auto count = parse_number<size_t>(word);
    if (!count) {
      return fail("'{}' is no request for GPUs", shell_line(flag.words))
          .hint("write --gpus all, --gpus COUNT or --gpus device=IDS");
    }
    if (*count > grant_.gpus.size())
      return beyond_grant(node_, grant_, flag, text("asks for {}", counted(*count, "GPU")));
    return want(flag, Refs(grant_.gpus.begin(), grant_.gpus.begin() + static_cast<long>(*count)));
  }

  // False for a device that is no GPU.
  Result<bool> want_cdi_name(const Flag& flag, std::string_view name) {
    const auto [kind, id] = cut(name, '=').value_or(std::pair{name, name});
    const std::vector<CdiDevice> devices = host_.cdi_devices();
    const auto device = std::find_if(devices.begin(), devices.end(),
                                     [&](const CdiDevice& candidate) { return candidate.name == name; });
    const Refs refs = device == devices.end() ? Refs() : gpus_of(node_, *device);
    if (refs.empty() && !kind.ends_with("/gpu")) return false;
    TRY(id == "all" || refs.empty() ? want_ids(flag, is_cdi_name(id) ? "?" : id) : want(flag, refs));
    return true;
  }

  Result<std::vector<Flag>> take_cdi_names(const Flag& flag) {
    std::vector<Flag> others;
    for (const std::string& name : csv_fields(flag.value)) {
      if (!TRY(want_cdi_name(flag, name))) others.push_back({"device", name, {"--device", name}});
    }
    return others;
  }

  // As Docker reads it, except that a list of ids needs no second pair of quotes.
  Result<std::vector<Flag>> take_gpus(const Flag& flag) {
    std::optional<std::string> ids;
    std::optional<std::string> count;
    std::vector<Flag> left;
    for (const std::string& part : csv_fields(flag.value)) {
      const auto [key, value] = cut(part, '=').value_or(std::pair{ids ? "device" : "count", part.c_str()});
      if (key == "device") ids = ids ? text("{},{}", *ids, value) : std::string(value);
      if (key == "count") count = count ? text("{},{}", *count, value) : std::string(value);
      if (key != "capabilities") continue;
      Words names = csv_fields(value);
      std::erase(names, "gpu");  // Docker's word, which NVIDIA's hook rejects
      const std::string variable = "NVIDIA_DRIVER_CAPABILITIES=" + join(names, ",");
      if (!names.empty()) left.push_back({"env", variable, {"--env", variable}});
    }
    TRY(ids ? want_ids(flag, *ids) : want_count(flag, count.value_or("1")));
    return left;
  }

  Result<std::vector<Flag>> take_variable(const Flag& flag) {
    const auto parts = cut(flag.value, '=');
    const std::string_view name = parts ? parts->first : flag.value;
    const bool is_copy = !parts || host_.environment.get(name) == parts->second;
    if (name == kNvidiaDevices && !is_copy) TRY(want_ids(flag, parts->second));
    if (name == kNvidiaDevices || (is_copy && contains(kMasks, name))) return std::vector<Flag>();
    return std::vector{flag};
  }

  const Node& node_;
  const Grant& grant_;
  const Host& host_;
  Refs wanted_;
  bool asked_ = false;
};

// "c 195:* rwm", or "a" for every device.
bool rule_opens(std::string_view rule, const Plan& plan) {
  const std::vector<std::string_view> parts = words(rule);
  if (parts.empty() || parts[0] == "b") return false;
  const auto numbers = cut(parts.size() > 1 && parts[0] == "c" ? parts[1] : "*:*", ':');
  const auto major_number = parse_number<uint32_t>(numbers ? numbers->first : "*");
  const auto minor_number = parse_number<uint32_t>(numbers ? numbers->second : "*");
  return std::any_of(plan.closed_nodes.begin(), plan.closed_nodes.end(), [&](const DeviceNode& device) {
    return device.number == DeviceNumber{major_number.value_or(device.number.major_number),
                                         minor_number.value_or(device.number.minor_number)};
  });
}

// What `flag` would give away, in words.
std::optional<std::string> exposure(const Flag& flag, const Plan& plan, const Host& host, bool stays_fenced) {
  for (const std::string& source : sources_of(flag)) {
    const std::string path = host.look(source).value_or(FileFacts{source}).real_path;
    for (const DeviceNode& device : plan.closed_nodes) {
      // Podman's "type=glob" takes a pattern.
      const bool holds_it = fnmatch(path.c_str(), device.path.c_str(), FNM_LEADING_DIR) == 0;
      if (device.path == path || (!stays_fenced && holds_it))
        return text("would give the container {}, which is another GPU's", device.path);
    }
  }
  // NVIDIA's toolkit acts on these outside the container.
  if ((flag.name == "annotation" && has_text(flag.value, "cdi.k8s.io/")) ||
      (!sources_of(flag).empty() && has_text(flag.value, "/nvidia-container-devices/"))) {
    return "asks for devices in a way that gpufence cannot check";
  }
  if (flag.name == "device-cgroup-rule" && !stays_fenced && rule_opens(flag.value, plan))
    return "would let the container open other GPUs";
  return std::nullopt;
}

}  // namespace

Words sources_of(const Flag& flag) {
  Words sources;
  if (flag.name != "device" && flag.name != "volume" && flag.name != "bind" && flag.name != "mount")
    return {};
  for (const std::string& part : csv_fields(flag.value)) {
    std::string_view source = split(part, ':').front();
    for (const char* key : {"source=", "src="}) {
      if (lower(part).starts_with(key)) source = std::string_view(part).substr(part.find('=') + 1);
    }
    if (has_text(source, "/") && !has_text(source, "=")) sources.emplace_back(source);
  }
  return sources;
}

Result<Refs> take_gpu_requests(Invocation& invocation, const Node& node, const Grant& grant,
                               const Host& host) {
  Requests requests(node, grant, host);
  std::vector<Flag> left;
  for (const Flag& flag : invocation.flags) {
    for (Flag& kept : TRY(requests.take(flag))) left.push_back(std::move(kept));
  }
  invocation.flags = std::move(left);
  return requests.wanted();
}

Result<void> refuse_other_gpus(const Invocation& invocation, const Node& node, const Grant& grant,
                               const Plan& plan, const Host& host, bool stays_fenced) {
  if (plan.closed_nodes.empty()) return {};
  for (const Flag& flag : invocation.flags) {
    if (const auto what = exposure(flag, plan, host, stays_fenced))
      return beyond_grant(node, grant, flag, *what);
  }
  if (invocation.is_on("privileged") && !stays_fenced) {
    return beyond_grant(node, grant, *invocation.find("privileged"),
                        "would give the container every GPU of this machine")
        .hint("for what else it needs, use --cap-add and --device");
  }
  return {};
}

}  // namespace gpufence::container
