// Which of the vendors' libraries a process would load, worked out as glibc's loader would, but loading
// nothing.
#pragma once

#include "doctor/facts.h"
#include "doctor/root.h"

namespace gpufence::doctor {

// Looks in LD_LIBRARY_PATH, then /etc/ld.so.cache, then the default folders. Like the loader, it passes over
// a file for another kind of machine, and stops at one that is no library at all.
Library find_library(const Root& root, const Environment& environment, const std::string& name);

// `kernel_driver` is the version of NVIDIA's module.
Libraries find_libraries(const Root& root, const Environment& environment, const std::string& kernel_driver);

// The paths that the content of an ld.so.cache gives for `name`, in its order.
std::vector<std::string> cached_paths(std::string_view cache, std::string_view name);

// "580.65.06", from the text of /proc/driver/nvidia/version; empty where it holds none.
std::string driver_version_in(std::string_view content);

}  // namespace gpufence::doctor
