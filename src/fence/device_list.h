// The cgroup v1 fence: rules for the `devices` controller.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "plan/plan.h"

namespace gpufence {

struct DeviceRule {
  bool allow;
  std::string entry;  // such as "c 195:3 rw"

  bool operator==(const DeviceRule&) const = default;
};

// The writes, in order, that take the plan's closed devices out of a cgroup with this devices.list.
Result<std::vector<DeviceRule>> rules_for(std::string_view devices_list, const Plan& plan);

// Makes the plan hold in the cgroup `cgroup` (a directory descriptor). Under an allow-list, a wildcard is
// taken away and its remainder given back, so processes already there lose other devices for a moment.
Result<void> write_device_rules(int cgroup, const Plan& plan);

}  // namespace gpufence
