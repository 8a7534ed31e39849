#include "base/finding.h"

#include <algorithm>

#include "base/json.h"
#include "base/quote.h"

namespace gpufence {

std::string_view severity_name(Severity severity) {
  if (severity == Severity::note) return "note";
  return severity == Severity::warning ? "warning" : "error";
}

std::string describe(const Finding& finding) {
  const std::string place =
      finding.file.empty() ? "" : text("{}:{}: ", printable(finding.file), finding.line);
  return text("{}{}: {} [{}]\n  fix: {}\n", place, severity_name(finding.severity),
              printable(finding.message), finding.id, printable(finding.fix));
}

Json to_json(const Finding& finding) {
  Json object{{"id", finding.id}, {"severity", severity_name(finding.severity)}};
  object["message"] = finding.message;
  object["fix"] = finding.fix;
  if (!finding.file.empty()) {
    object["file"] = finding.file;
    object["line"] = finding.line;
  }
  return object;
}

Json to_json(const std::vector<Finding>& findings) {
  Json array = Json::array();
  for (const Finding& finding : findings) array.push_back(to_json(finding));
  return array;
}

int exit_status_of(const std::vector<Finding>& findings) {
  const auto counts = [](const Finding& finding) { return finding.severity != Severity::note; };
  return std::any_of(findings.begin(), findings.end(), counts) ? 1 : 0;
}

}  // namespace gpufence
