// What lint says about a mistake in a TOML file.
#pragma once

#include "formats/source.h"
#include "formats/toml.h"

namespace gpufence::lint {

// For a file that cannot be parsed. Names the marks of a copy from a web page, if the line has any.
Fault toml_fault(const TomlMistake& mistake, std::string_view content, const std::string& path);

}  // namespace gpufence::lint
