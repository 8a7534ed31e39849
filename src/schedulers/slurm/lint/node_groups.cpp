#include "schedulers/slurm/lint/node_groups.h"

#include <algorithm>

#include "formats/hostlist.h"

namespace gpufence::lint {
namespace {

constexpr size_t kMaxNodes = size_t{1} << 20;
// Names expanded and lines applied, in all.
constexpr size_t kMaxSteps = size_t{1} << 24;

Fault too_many(const Place& place, std::string message) {
  return {place, std::move(message), "check the ranges in the lists of nodes and files",
          Fault::Kind::unreadable};
}

}  // namespace

std::optional<Fault> NodeGrouper::spend(size_t steps, const Place& place) {
  steps_ += steps;
  if (steps_ <= kMaxSteps && nodes_.size() + without_gpus_.size() <= kMaxNodes) return std::nullopt;
  return too_many(place, text("the lists are too large: the limit is {} nodes and {} names in all", kMaxNodes,
                              kMaxSteps));
}

std::optional<Fault> NodeGrouper::expand(const std::string& hostlist, const Place& place, size_t limit,
                                         std::vector<std::string>& names) {
  if (auto fault = spend(0, place)) return fault;
  auto expanded = expand_hostlist(hostlist, limit);
  if (expanded) {
    names = expanded.take();
    return spend(names.size(), place);
  }
  if (expanded.error().code == E2BIG) return too_many(place, expanded.error().message);
  return syntax_fault(place, expanded.error().message, "write a list like name[0-3,7], with no spaces",
                      hostlist);
}

std::optional<Fault> NodeGrouper::add_nodes_without_gpus(const std::string& hostlist, const Place& place) {
  std::vector<std::string> names;
  if (auto fault = expand(hostlist, place, kMaxNodes, names)) return fault;
  for (std::string& name : names) without_gpus_.insert(without_gpus_.end(), std::move(name));
  return spend(0, place);
}

std::optional<Fault> NodeGrouper::add_nodes(const GpuNodes& nodes) {
  const size_t set = sets_.size();
  sets_.push_back({set});
  std::vector<std::string> names;
  if (auto fault = expand(nodes.names, nodes.place, kMaxNodes, names)) return fault;
  for (std::string& name : names) {
    const auto node = set_of_.insert_or_assign(next_, std::move(name), set);
    if (set_of_.size() > nodes_.size()) nodes_.push_back(&*node);
    next_ = std::next(node);
  }
  return spend(0, nodes.place);
}

std::optional<Fault> NodeGrouper::add_line(DeviceLine& line) {
  if (line.is_gpu) {
    if (auto fault = expand(line.files, line.place, kMaxGresFiles, line.paths)) return fault;
  }
  if (line.nodes != latest_hostlist_) {
    std::vector<std::string> names;
    if (auto fault = expand(line.nodes, line.place, kMaxNodes, names)) return fault;
    latest_hostlist_ = line.nodes;
    latest_nodes_.clear();
    latest_without_gpus_.clear();
    for (const std::string& name : names) {
      if (next_ == set_of_.end() || next_->first != name) next_ = set_of_.find(name);
      if (next_ != set_of_.end()) {
        latest_nodes_.push_back(&*next_++);
      } else if (latest_without_gpus_.empty() && without_gpus_.contains(name)) {
        latest_without_gpus_ = name;
      }
    }
  }
  line.node_without_gres = latest_without_gpus_;
  if (auto fault = spend(latest_nodes_.size(), line.place)) return fault;
  const size_t index = line_count_++;
  if (!line.is_gpu && !line.autodetect) return std::nullopt;
  if (line.nodes.empty()) lines_for_all_.push_back(index);
  for (Node* node : latest_nodes_) {
    const size_t set = node->second;
    if (sets_[set].line == index) continue;
    if (const size_t child = sets_[set].latest_child; child == kNone || sets_[child].line != index) {
      sets_[set].latest_child = sets_.size();
      sets_.push_back({sets_[set].nodes, set, index});
    }
    node->second = sets_[set].latest_child;
  }
  return std::nullopt;
}

NodeGroup NodeGrouper::group_for(size_t set, const SlurmFacts& facts, const std::string& autodetect) const {
  NodeGroup group;
  group.nodes = &facts.nodes[sets_[set].nodes];
  group.autodetect = autodetect;
  std::vector<size_t> indices = lines_for_all_;
  for (; sets_[set].parent != kNone; set = sets_[set].parent) indices.push_back(sets_[set].line);
  std::sort(indices.begin(), indices.end());
  for (const size_t index : indices) {
    const DeviceLine& line = facts.lines[index];
    if (line.autodetect && !line.nodes.empty()) group.autodetect = *line.autodetect;
    if (line.is_gpu) group.lines.push_back(&line);
  }
  if (autodetect_plugin(group.autodetect) == "off") group.autodetect.clear();
  return group;
}

std::optional<Fault> NodeGrouper::make_groups(SlurmFacts& facts) {
  const std::string autodetect = facts.gres ? facts.gres->get("AutoDetect").value.value_or("") : "";
  std::vector<NodeGroup> groups;
  for (const Node* node : nodes_) {
    Set& set = sets_[node->second];
    if (set.group == kNone) {
      set.group = groups.size();
      NodeGroup& group = groups.emplace_back(group_for(node->second, facts, autodetect));
      group.first_name = node->first;
      size_t steps = lines_for_all_.size();
      for (const DeviceLine* line : group.lines) steps += line->paths.size();
      if (auto fault = spend(steps, group.nodes->place)) return fault;
    }
    ++groups[set.group].size;
  }
  facts.groups = std::move(groups);
  return std::nullopt;
}

}  // namespace gpufence::lint
