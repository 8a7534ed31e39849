// The questions that NVIDIA's libraries put to the driver. Their numbers and the layouts of their parameters
// are those of the open kernel modules' headers (src/common/sdk/nvidia/inc/ctrl), release 535.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "state.h"

namespace gpufence::sim {

enum Status : uint32_t {
  kOk = 0,
  kGpuLost = 0x0f,
  kNoPermission = 0x1b,
  kInvalidArgument = 0x1f,
  kNotSupported = 0x56,
};

// What a question is about. `gpu` is null for a question to the driver as a whole.
struct Subject {
  const State& state;
  const Gpu* gpu = nullptr;
  std::optional<uint32_t> gi;
  std::optional<uint32_t> ci;

  // The subject's MIG instance, or the first one in its GPU instance.
  const Instance* instance() const;
};

struct Control {
  uint32_t command;
  size_t size;
  Status (*answer)(const Subject&, void* parameters);
};

template <typename Parameters>
Parameters parameters_of(Status (*)(const Subject&, Parameters&));

// A row of a table of controls, from a function that takes its parameters by their own type.
template <auto kAnswer>
constexpr Control control(uint32_t command) {
  using Parameters = decltype(parameters_of(kAnswer));
  return {command, sizeof(Parameters), [](const Subject& subject, void* parameters) {
            return kAnswer(subject, *static_cast<Parameters*>(parameters));
          }};
}

std::span<const Control> mig_controls();

// A command that no table has succeeds and changes nothing, which is all that most of them need.
Status answer_control(const Subject& subject, uint32_t command, void* parameters, size_t size);

// Cuts what does not fit.
void write_text(std::string_view text, std::span<char> out);
// The sixteen bytes of GPU-... or MIG-....
void write_uuid_bytes(std::string_view uuid, std::span<char> out);

}  // namespace gpufence::sim
