// The name of the JSON type, for headers. base/json.h takes seconds to compile, so only .cpp files include
// it.
#pragma once

#include <nlohmann/json_fwd.hpp>

namespace gpufence {

// An object keeps its keys in the order in which they were first set.
using Json = nlohmann::ordered_json;

}  // namespace gpufence
