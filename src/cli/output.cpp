#include "cli/output.h"

#include "base/files.h"
#include "base/json.h"

namespace gpufence::cli {

Result<void> print(std::string_view content) {
  if (auto written = write_all(STDOUT_FILENO, content); !written) {
    return written.take_error().context("cannot write the output");
  }
  return {};
}

Json json_document(const Json& members) {
  Json document{{"schema", 1}};
  document.update(members);
  return document;
}

Result<void> print_json(const Json& document) {
  return print(indented(document) + "\n");
}

void report(const Error& error) {
  static_cast<void>(write_all(STDERR_FILENO, text("gpufence: {}\n", error.describe())));
}

int exit_status(const Result<int>& result, int on_failure) {
  if (result) return *result;
  report(result.error());
  return result.error().exit_status != 0 ? result.error().exit_status : on_failure;
}

}  // namespace gpufence::cli
