// What the shells' completion offers, and only the program can know. They run `gpufence --offer WHAT`.
#pragma once

#include "base/result.h"

namespace gpufence::cli {

// For "gpus" or "runs": a line for each, with the word to type, a tab and a description.
Result<std::string> offers_of(std::string_view what);

}  // namespace gpufence::cli
