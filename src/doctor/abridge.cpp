#include "doctor/abridge.h"

#include "base/json.h"
#include "base/quote.h"

namespace gpufence::doctor {
namespace {

struct Detail {
  bool has_fixes;
  bool has_summary;  // and what was not checked
  size_t message_columns;
};

bool fits(const Json& document) {
  return one_line(document).size() < kLongestSharedLine;
}

Json with_detail(const Json& document, const Detail& detail) {
  Json findings = Json::array();
  for (const Json& found : member(document, "findings")) {
    // Half a command would be worse than none.
    findings.push_back(
        Json{{"id", member(found, "id")},
             {"severity", member(found, "severity")},
             {"message", shortened(string_in(member(found, "message")).value_or(""), detail.message_columns)},
             {"fix", detail.has_fixes ? member(found, "fix") : Json("run doctor there")}});
  }
  Json kept{{"schema", member(document, "schema")}, {"node", member(document, "node")}, {"abridged", true}};
  if (detail.has_summary) {
    kept["summary"] = member(document, "summary");
    kept["unchecked"] = member(document, "unchecked");
  }
  kept["findings"] = findings;
  return kept;
}

}  // namespace

Json abridged(const Json& document) {
  Json kept = document;
  for (const Detail detail : {Detail{true, true, kLongestSharedLine}, Detail{false, true, kLongestSharedLine},
                              Detail{false, false, 80}, Detail{false, false, 40}, Detail{false, false, 0}}) {
    if (fits(kept)) break;
    kept = with_detail(document, detail);
  }
  return kept;
}

}  // namespace gpufence::doctor
