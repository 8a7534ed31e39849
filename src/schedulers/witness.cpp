#include "schedulers/witness.h"

#include <array>

namespace gpufence {
namespace {

constexpr std::array kWitnesses{
#define SCHEDULER(name) name##_witness,
#include "schedulers/table.inc"
#undef SCHEDULER
};

}  // namespace

const Witness* find_witness(std::string_view name) {
  for (const auto witness : kWitnesses) {
    if (witness().name == name) return &witness();
  }
  return nullptr;
}

std::vector<std::string> daemon_starts() {
  std::vector<std::string> links;
  links.reserve(kWitnesses.size());
  for (const auto witness : kWitnesses) links.push_back(text("{}{}", kStartedUnit, witness().unit));
  return links;
}

std::string scheduler_that_manages(std::string_view cgroup) {
  for (const auto witness : kWitnesses) {
    if (witness().manages != nullptr && witness().manages(cgroup)) return std::string(witness().title);
  }
  return "";
}

CgroupPaths note_managers(CgroupPaths paths) {
  paths.v1_manager = scheduler_that_manages(paths.v1.value_or(""));
  paths.v2_manager = scheduler_that_manages(paths.v2.value_or(""));
  return paths;
}

}  // namespace gpufence
