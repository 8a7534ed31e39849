// Every kind of damage in a file that should be JSON. A parser stops at the first, and a file that was pasted
// from a web page usually has several.
#pragma once

#include "formats/source.h"

namespace gpufence {

// `first`, which is the parser's, and then the first place of each other kind. One fault for each line.
std::vector<Fault> with_other_damage(Fault first, std::string_view document);

}  // namespace gpufence
