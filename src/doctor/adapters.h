// Whether the adapters that this node's schedulers and sshd are set to use would work. None is loaded or run.
#pragma once

#include "doctor/doctor.h"

namespace gpufence::doctor {

// Says nothing of an adapter that is not configured.
void check_adapters(NodeHealth& health);

// The value of a 32-bit variable that a 64-bit shared library exports, from the content of its file.
std::optional<uint32_t> exported_number(std::string_view library, std::string_view name);

}  // namespace gpufence::doctor
