#include "ray/command_lines.h"

#include <array>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace gpufence::ray {
namespace {

std::string_view name_of_option(std::string_view option) {
  return option.substr(0, option.find('='));
}

bool is_for_head_only(std::string_view option) {
  constexpr std::array<std::string_view, 4> kNames{"--port", "--include-dashboard", "--redis-shard-ports",
                                                   "--system-config"};
  return contains(kNames, name_of_option(option));
}

// Ray puts its sockets at up to 66 bytes below its folder, and a socket's path may have 107.
constexpr size_t kLongestParent = 107 - 66 - 1 - kFolderName.size() - kRayFolder.size();

// Apptainer's --bind splits at commas and colons.
bool suits_as_parent(std::string_view path) {
  const auto is_plain = [](char c) { return c > ' ' && c < 127 && c != ',' && c != ':'; };
  return path.starts_with('/') && path.size() <= kLongestParent &&
         std::all_of(path.begin(), path.end(), is_plain);
}

}  // namespace

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string choice_of(const Words& gpu_ids) {
  return "--gpu-ids=" + (gpu_ids.empty() ? "none" : join(gpu_ids, ","));
}

Words fenced(const std::string& program, const Words& choice, const Settings& settings,
             const std::string& folder, const Words& words) {
  Words line = joined({program, settings.image.empty() ? "run" : "container"}, choice);
  line.emplace_back("--");
  if (!settings.image.empty())
    line = joined(line, {settings.runtime, "exec", "--bind", folder, settings.image});
  return joined(line, words);
}

std::string python_for(const Words& command) {
  const auto version = after_prefix(base_name(command.front()), "python");
  return version && version->find_first_not_of("0123456789.") == std::string_view::npos ? command.front()
                                                                                        : "python3";
}

Result<void> check_options(const Words& options) {
  constexpr std::array<std::pair<std::string_view, const char*>, 6> kOurs{{
      {"--head", "gpufence starts the head"},
      {"--address", "gpufence tells each node where the head is"},
      {"--block", "gpufence waits for Ray itself"},
      {"--node-name", "each node goes by its own name"},
      {"--num-gpus", "choose the GPUs with --gpus or --gpu-ids"},
      {"--temp-dir", "set RAY_TMPDIR to say where the private folder goes"},
  }};
  for (const std::string& option : options) {
    if (!option.starts_with("--") || option == "--" || has_text(name_of_option(option), " ")) {
      return fail("'{}' is not an option of 'ray start'", option)
          .hint("give each as one word, as in --ray-option=--num-cpus=4");
    }
    for (const auto& [name, advice] : kOurs) {
      if (name_of_option(option) == name)
        return fail("{} cannot be passed to 'ray start'", name).hint(advice);
    }
  }
  return {};
}

Result<std::string> folder_parent(const Environment& environment) {
  if (const std::string chosen = environment.get("RAY_TMPDIR").value_or(""); !chosen.empty()) {
    if (suits_as_parent(chosen)) return chosen;
    return fail("RAY_TMPDIR ({}) cannot hold Ray's sockets", chosen)
        .hint(text("give an absolute ASCII path of at most {} characters, with no space, comma or colon",
                   kLongestParent));
  }
  const std::string usual = environment.get("TMPDIR").value_or("");
  return suits_as_parent(usual) ? usual : "/tmp";
}

std::vector<VariableChange> authentication(const Environment& inherited, const std::string& token) {
  if (lower(inherited.get("RAY_AUTH_MODE").value_or("token")) != "token") return {};
  std::vector<VariableChange> changes{{"RAY_AUTH_MODE", "token"}};
  if (inherited.get("RAY_AUTH_TOKEN").value_or("").empty() && !inherited.has("RAY_AUTH_TOKEN_PATH")) {
    changes.push_back({"RAY_AUTH_TOKEN", token});
  }
  return changes;
}

std::vector<GpuRef> gpus_for_ray(const Node& node, const std::vector<GpuRef>& granted) {
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm, Runtime::level_zero}) {
    std::vector<GpuRef> gpus = node.smallest_parts(granted);
    std::erase_if(gpus, [&](const GpuRef& ref) { return node[ref.gpu].runtime != runtime; });
    if (!gpus.empty()) return gpus;
  }
  return {};
}

VariableChange needs_variable(const Node& node, const std::vector<GpuRef>& gpus) {
  Words devices;
  for (const GpuRef& ref : gpus) {
    const Gpu& gpu = node[ref.gpu];
    if (!gpu.nodes.empty()) devices.push_back(gpu.nodes.front().path);
    if (!ref.mig) continue;
    for (const DeviceNode& device : gpu.mig[*ref.mig].nodes) devices.push_back(device.path);
  }
  const bool uses_cuda = !gpus.empty() && node[gpus.front().gpu].runtime == Runtime::cuda;
  return {"GPUFENCE_RAY_NEEDS",
          one_line(Json{{"devices", devices}, {"library", uses_cuda ? "libcuda.so.1" : ""}})};
}

Words start_arguments(const Order& order, const NodeFacts& facts) {
  // Port 0 is any free one. Ray's defaults are fixed numbers, on which two clusters collide.
  Words arguments{"--block",
                  "--node-name=" + order.node,
                  text("--num-gpus={}", facts.gpus),
                  text("--num-cpus={}", facts.cpus),
                  "--min-worker-port=0",
                  "--max-worker-port=0",
                  "--dashboard-agent-listen-port=0",
                  "--disable-usage-stats"};
  if (order.is_head()) {
    arguments = joined(arguments, {"--head", "--port=0", text("--temp-dir={}{}", facts.folder, kRayFolder)});
  } else {
    arguments.push_back("--address=" + order.address);
  }
  for (const std::string& option : order.settings.options) {
    if (order.is_head() || !is_for_head_only(option)) arguments.push_back(option);
  }
  return arguments;
}

}  // namespace gpufence::ray
