// Sorts GPU nodes into groups that the same lines of gres.conf name.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schedulers/slurm/lint/facts.h"

namespace gpufence::lint {

// Each function returns the fault of a malformed list, or of one past the limits.
class NodeGrouper {
 public:
  NodeGrouper() = default;
  NodeGrouper(const NodeGrouper&) = delete;
  NodeGrouper& operator=(const NodeGrouper&) = delete;

  std::optional<Fault> add_nodes_without_gpus(const std::string& hostlist, const Place& place);
  // Once for each element of SlurmFacts::nodes, in order.
  std::optional<Fault> add_nodes(const GpuNodes& nodes);
  // Then once for each element of SlurmFacts::lines, in order. Fills in the rest of it.
  std::optional<Fault> add_line(DeviceLine& line);
  // Fills in facts.groups.
  std::optional<Fault> make_groups(SlurmFacts& facts);

 private:
  static constexpr size_t kNone = SIZE_MAX;

  // A set of nodes: all of one NodeName line, or those of set `parent` that `line` names.
  struct Set {
    size_t nodes;
    size_t parent = kNone;
    size_t line = kNone;
    size_t latest_child = kNone;
    size_t group = kNone;
  };
  using Node = std::pair<const std::string, size_t>;  // its name, and the smallest set that it is in

  std::optional<Fault> expand(const std::string& hostlist, const Place& place, size_t limit,
                              std::vector<std::string>& names);
  std::optional<Fault> spend(size_t steps, const Place& place);
  NodeGroup group_for(size_t set, const SlurmFacts& facts, const std::string& autodetect) const;

  // Files name nodes mostly in rising order, so the one after the latest is tried first. A hash table would
  // miss the cache at every name.
  std::map<std::string, size_t> set_of_;
  std::map<std::string, size_t>::iterator next_ = set_of_.end();
  std::vector<Node*> nodes_;  // in the order of slurm.conf
  std::set<std::string> without_gpus_;
  std::vector<Set> sets_;
  std::vector<size_t> lines_for_all_;
  size_t line_count_ = 0;
  size_t steps_ = 0;
  // A node often has several lines in a row, one for each GPU.
  std::string latest_hostlist_;
  std::vector<Node*> latest_nodes_;
  std::string latest_without_gpus_;
};

}  // namespace gpufence::lint
