// The command lines and variables of a cluster, from facts that others collect. No I/O.
#pragma once

#include "node/node.h"
#include "process/environment.h"
#include "ray/messages.h"

namespace gpufence::ray {

using Words = std::vector<std::string>;

Words joined(Words first, const Words& second);

// The option that names exactly these GPUs.
std::string choice_of(const Words& gpu_ids);
// `words` under `program` (gpufence) with that `choice` of GPUs, and in the image if there is one.
Words fenced(const std::string& program, const Words& choice, const Settings& settings,
             const std::string& folder, const Words& words);

// The command's own interpreter if it is one, so that the cluster and the command have the same Ray.
std::string python_for(const Words& command);
// Refuses what is not of the form --name or --name=value, and what gpufence must set itself.
Result<void> check_options(const Words& options);
inline constexpr std::string_view kFolderName = "ray-XXXXXX";
// Ray opens its own folder to everyone, so that one lies inside the private one.
inline constexpr std::string_view kRayFolder = "/t";
// Where the head makes the private folder.
Result<std::string> folder_parent(const Environment& environment);
// Turns token authentication on with `token`, where the user has not chosen otherwise.
std::vector<VariableChange> authentication(const Environment& inherited, const std::string& token);

// What Ray is to hand out of `granted`. It has one kind of GPU a node, so NVIDIA's come before any other.
std::vector<GpuRef> gpus_for_ray(const Node& node, const std::vector<GpuRef>& granted);
// Tells the check in start_node.py what those GPUs need.
VariableChange needs_variable(const Node& node, const std::vector<GpuRef>& gpus);

struct NodeFacts {
  size_t gpus = 0;
  size_t cpus = 0;
  std::string folder;
};
// The arguments of `ray start`. The user's come last, and so win.
Words start_arguments(const Order& order, const NodeFacts& facts);

}  // namespace gpufence::ray
