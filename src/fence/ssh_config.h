// In a user namespace root's files show as nobody's, and the ssh client then refuses to start, because it
// checks the owner of every file that its system configuration includes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpufence {

// What the Include lines of a system configuration name, as absolute patterns.
std::vector<std::string> ssh_include_patterns(std::string_view config);

// Covers each of those files with a copy that the caller owns. The copies live on the file system of
// `scratch`, with no name. Does its best: the fence holds without it.
void adopt_ssh_config(const std::string& scratch);

}  // namespace gpufence
