#include "cli/output.h"

#include "base/files.h"

namespace gpufence::cli {

Result<void> print(std::string_view content) {
  if (auto written = write_all(STDOUT_FILENO, content); !written) {
    return written.take_error().context("cannot write the output");
  }
  return {};
}

Json json_document() {
  return Json::object().set("schema", 1);
}

Result<void> print_json(const Json& document) {
  return print(document.indented() + "\n");
}

void report(const Error& error) {
  static_cast<void>(write_all(STDERR_FILENO, text("gpufence: {}\n", error.describe())));
}

}  // namespace gpufence::cli
