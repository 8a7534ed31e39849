#include "fence/device_list.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

// The kernel has no character major above this.
constexpr uint32_t kLastMajor = 511;
// How far past a closed range single minors are given back: nvidiactl, and capabilities that are no GPU's.
constexpr uint32_t kMinorsPastTheEnd = 16;

using Rules = std::vector<DeviceRule>;

// A line of devices.list. No number means "*".
struct Entry {
  bool is_character;
  std::optional<uint32_t> major_number, minor_number;
  std::string access;  // of "rw" only: making a node gives nothing
};

Result<Entry> parse_entry(std::string_view line) {
  const auto parts = words(line);
  const auto numbers = parts.size() == 3 ? cut(parts[1], ':') : std::nullopt;
  if (!numbers) return fail("devices.list has a line that is not a rule: '{}'", line);
  Entry entry{parts[0] == "c", parse_number<uint32_t>(numbers->first),
              parse_number<uint32_t>(numbers->second)};
  std::copy_if(parts[2].begin(), parts[2].end(), std::back_inserter(entry.access),
               [](char c) { return c != 'm'; });
  return entry;
}

DeviceRule rule(bool allow, const Entry& entry) {
  const auto number = [](std::optional<uint32_t> value) { return value ? std::to_string(*value) : "*"; };
  return {allow, text("c {}:{} {}", number(entry.major_number), number(entry.minor_number), entry.access)};
}

std::optional<uint32_t> last_closed_minor(const Plan& plan, uint32_t major_number) {
  std::optional<uint32_t> last;
  for (const DeviceRange& range : plan.closed) {
    if (range.major_number == major_number) last = range.last;
  }
  return last;
}

bool overlaps(const Entry& entry, const Plan& plan) {
  return std::any_of(plan.closed.begin(), plan.closed.end(), [&](const DeviceRange& range) {
    return entry.major_number.value_or(range.major_number) == range.major_number &&
           (!entry.minor_number || (*entry.minor_number >= range.first && *entry.minor_number <= range.last));
  });
}

// Gives back what `entry`, which names one major, allowed outside the plan.
void allow_remainder(Entry entry, const Plan& plan, Rules& rules) {
  if (!overlaps(entry, plan)) return rules.push_back(rule(true, entry));
  if (entry.minor_number) return;
  const auto allow = [&](uint32_t first, uint32_t end) {
    for (uint32_t minor_number = first; minor_number < end; ++minor_number) {
      entry.minor_number = minor_number;
      rules.push_back(rule(true, entry));
    }
  };
  uint32_t next = 0;
  for (const DeviceRange& range : plan.closed) {
    if (range.major_number != *entry.major_number) continue;
    allow(next, range.first);
    next = range.last + 1;
  }
  if (last_closed_minor(plan, *entry.major_number) == kLastMinor) return;
  const uint32_t last_guarded = entry.major_number == kNvidiaMajor ? kLastNvidiaGpuMinor : kLastMigMinor;
  allow(next, std::max(next, last_guarded) + kMinorsPastTheEnd);
}

// Under an allow-list, denying one minor succeeds and does nothing: only a whole entry can be taken away.
Result<Rules> rules_under_allow_list(std::string_view devices_list, const Plan& plan) {
  Rules denials;
  Rules remainders;
  for (const std::string_view line : lines(devices_list)) {
    if (trim(line).empty()) continue;
    Entry entry = TRY(parse_entry(line));
    if (!entry.is_character || entry.access.empty() || !overlaps(entry, plan)) continue;
    denials.push_back(rule(false, entry));
    const uint32_t last_major = entry.major_number.value_or(kLastMajor);
    for (uint32_t major_number = entry.major_number.value_or(1); major_number <= last_major; ++major_number) {
      entry.major_number = major_number;
      allow_remainder(entry, plan, remainders);
    }
  }
  denials.insert(denials.end(), remainders.begin(), remainders.end());
  return denials;
}

// Turning the cgroup into an allow-list would cover every later minor, but the kernel then refuses to allow
// a major in which an ancestor denies anything, and does not say what it denies.
Rules plain_denials(const Plan& plan) {
  Rules rules;
  for (const DeviceRange& range : plan.closed_nearby) {
    if (contains(plan.closed, DeviceRange{range.major_number, 0, kLastMinor})) {
      rules.push_back(rule(false, {true, range.major_number, std::nullopt, "rw"}));
      continue;
    }
    for (uint32_t minor_number = range.first; minor_number <= range.last; ++minor_number) {
      rules.push_back(rule(false, {true, range.major_number, minor_number, "rw"}));
    }
  }
  return rules;
}

}  // namespace

Result<Rules> rules_for(std::string_view devices_list, const Plan& plan) {
  if (trim(devices_list).starts_with("a ")) return plain_denials(plan);
  return rules_under_allow_list(devices_list, plan);
}

Result<void> write_device_rules(int cgroup, const Plan& plan) {
  const Rules rules = TRY(rules_for(TRY(read_file("devices.list", kDefaultFileLimit, cgroup)), plan));
  const Fd deny = TRY(open_file("devices.deny", O_WRONLY, cgroup));
  const Fd allow = TRY(open_file("devices.allow", O_WRONLY, cgroup));
  for (const DeviceRule& entry : rules) {
    if (auto written = write_all((entry.allow ? allow : deny).get(), entry.entry); !written) {
      return written.take_error().context(
          text("cannot {} '{}'", entry.allow ? "allow" : "deny", entry.entry));
    }
  }
  return {};
}

}  // namespace gpufence
