// The device files that this process has open in a stand-in driver. Each is a file of zeros in memory.
#pragma once

#include <sys/types.h>

#include <string>

namespace gpufence::sim {

// Fails as open(2) does.
int open_in_memory(const char* path, off_t size);

// Whether `fd` is such a file, and was opened by a path that starts so.
bool is_open_as(int fd, std::string_view prefix);
bool has_open(const std::string& path);

}  // namespace gpufence::sim
