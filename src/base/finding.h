// Something that `doctor` or `lint` found, and the one way in which both report it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

namespace gpufence {

enum class Severity { note, warning, error };

struct Finding {
  std::string id;
  Severity severity = Severity::error;
  std::string message;  // one line, lower case, no full stop
  std::string fix;
  std::string file;  // empty where the finding is not about a file
  int line = 0;      // from 1; 0 where the fault is an absence
};

std::string_view severity_name(Severity severity);
// "file:line: severity: message [id]" (without a file, from the severity on), then an indented "fix: ..."
// line. Safe for a terminal; ends with a newline.
std::string describe(const Finding& finding);
// An object with id, severity, message and fix; and file and line where there is a file.
Json to_json(const Finding& finding);
Json to_json(const std::vector<Finding>& findings);
// 1 where there is an error or a warning, else 0.
int exit_status_of(const std::vector<Finding>& findings);

}  // namespace gpufence
