// Comparing what a library saw with what it was meant to see. No I/O.
#pragma once

#include "selftest/libraries.h"

namespace gpufence::selftest {

// The library's own index for that GPU.
std::optional<int> index_of(const Node& node, const Answer& answer, const GpuRef& ref);

// Why the library can prove nothing, given its answer with no fence; empty where it can.
std::string why_untestable(const Node& node, const Answer& unfenced);

struct Expectation {
  std::vector<GpuRef> granted;
  bool in_order = false;
};

// "sees ..., but should see ..."; empty where the answer is right.
std::string fault_in(const Node& node, const Library& library, const Answer& unfenced, const Answer& answer,
                     const Expectation& expected);

}  // namespace gpufence::selftest
