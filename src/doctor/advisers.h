// What the schedulers tell doctor.
#pragma once

#include "schedulers/adviser.h"

namespace gpufence::doctor {

std::vector<const Adviser*> advisers();
// All null where there is no job, or its scheduler has no adviser.
const Adviser& adviser_for(const std::optional<Job>& job);

// Whether a cgroup lies in the tree that carries some scheduler's own fence.
bool is_in_a_schedulers_tree(std::string_view path);

}  // namespace gpufence::doctor
