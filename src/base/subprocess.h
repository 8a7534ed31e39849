// Asking a child process, with a time limit, so that a stuck driver or daemon cannot hang the caller.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace gpufence {

// Runs `work` in a forked child and returns what it returned. Libraries that it loads, and their threads
// and descriptors, stay out of the caller. Past the limit the child is killed and the code is ETIMEDOUT.
Result<std::string> ask_child(const std::function<Result<std::string>()>& work, int limit_ms);

// The standard output of a program that exits 0; otherwise an Error that quotes its standard error.
// No shell is involved. A bare name is looked up in PATH, so root passes a full path.
Result<std::string> output_of(const std::vector<std::string>& command, int limit_ms);

// Replaces this process. The Error carries the shell's exit status for it, 126 or 127.
Error execute(const std::vector<std::string>& command);
// That Error, for an errno.
Error cannot_execute(const std::string& program, int code);

// The first executable file of that name in a colon-separated list of folders.
std::optional<std::string> find_program(const std::string& name, std::string_view search_path);

}  // namespace gpufence
