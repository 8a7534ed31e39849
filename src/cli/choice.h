// The options that several commands share: which GPUs, and how they are named.
#pragma once

#include "cli/command.h"
#include "launch/launch.h"

namespace gpufence::cli {

inline constexpr Option kGpuIds{"gpu-ids", 'G', "IDS",
                                "these GPUs: indices, ranges, UUIDs, PCI addresses, or none"};
inline constexpr Option kJob{"job", 0, "ID", "the GPUs of this job of yours on this node"};
inline constexpr Option kIdFormat{"id-format", 0, "index|uuid", "what the masks hold (default: index)"};
inline constexpr Option kJson{"json", 0, nullptr, "print JSON"};
inline constexpr Option kName{"name", 0, "NAME", "a name for 'status' and 'cancel'; runs may share one"};
inline constexpr Option kTime{"time", 0, "DURATION", "end it after this long (30m, 12h, 2d), with a warning"};
inline constexpr Option kMemory{"memory", 0, "SIZE", "share a GPU, using this much (10G); needs the service"};

inline constexpr size_t kLongestName = 64;
inline constexpr size_t kLongestReason = 200;
// For a text that other users are shown.
Result<void> check_label(std::string_view option, std::string_view label, size_t longest);

// The options with which a command that launches chooses its GPUs, followed by `others`.
std::vector<Option> with_choice(std::vector<Option> others);

// The value of --gpus: at least 1, or kAllGpus.
Result<size_t> parse_count(const std::string& value);

IdFormat id_format_of(const Arguments& arguments);

// Fails as `execute` would for want of the program, but before any wait for GPUs.
Result<void> require_program(const std::string& name);

// Prepares the launch that the options ask for, and warns of GPUs that could not be read. Where that takes a
// lease it waits for one, except under --dry-run.
Result<Launch> prepare_launch(const Arguments& arguments);
// The same in two steps.
Result<Request> request_of(const Arguments& arguments);
Result<Launch> prepare_and_warn(const Request& request);
// For a command that launches nothing.
Result<Launch> prepare_without_lease(const Arguments& arguments);

}  // namespace gpufence::cli
