// What the launcher (cluster.h) and the supervisor on each node (node.h) say to each other. No I/O.
//
// The launcher writes one Order to the supervisor's standard input, and closes that to stop the node, which
// therefore also stops when the launcher is killed. Events come back, one a line:
//
//   started    gpus, choice, folder        from each supervisor, as it starts Ray
//   listening  address                     from the head's start_node.py, like the rest
//   joined     node
//   checked    node, gpus, closed, library what a worker on that node found
//   failed     cause, node (or none)       the check could not be made
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json_fwd.h"
#include "base/result.h"

namespace gpufence::ray {

// What the user asked for, the same on every node.
struct Settings {
  std::string python;
  std::string runtime;  // "apptainer" or "singularity", where there is an image
  std::string image;
  std::vector<std::string> options;  // for `ray start`
};

struct Order {
  Settings settings;
  std::string node;
  size_t cluster_size = 0;
  // Both are empty for the head, which chooses them.
  std::string address;
  std::string folder;

  bool is_head() const { return address.empty(); }
};

// Ends with a newline, because a scheduler may pass its input on by lines.
inline constexpr std::string_view kEndOfOrder{"\0end\0\n", 6};
std::string order_line(const Order& order);
Result<Order> parse_order(std::string_view line);
// May follow an order: the node is to print its log when it stops.
inline constexpr std::string_view kAskForLog = "log\n";

std::string event_line(const Json& event);
// None for any other line, such as a message of the scheduler's.
std::optional<Json> parse_event(std::string_view line);

// What a `checked` event means for a node that has `gpus`: an Error if they are not all there, else any
// warning.
Result<std::optional<Error>> judge_check(const Json& event, size_t gpus, const Settings& settings);

}  // namespace gpufence::ray
