#include "lint/toml_fault.h"

#include "base/text.h"

namespace gpufence::lint {

Fault toml_fault(const TomlMistake& mistake, std::string_view content, const std::string& path) {
  const std::vector<std::string_view> all = lines(content);
  const auto index = static_cast<size_t>(mistake.line) - 1;
  return syntax_fault({path, mistake.line}, mistake.message,
                      "write key = value, with text in straight quotes, and each key once",
                      index < all.size() ? all[index] : "");
}

}  // namespace gpufence::lint
