#include "doctor/abridge.h"

#include "base/quote.h"

namespace gpufence::doctor {
namespace {

struct Detail {
  bool has_fixes;
  bool has_summary;  // and what was not checked
  size_t message_columns;
};

bool fits(const Json& document) {
  return document.one_line().size() < kLongestSharedLine;
}

Json with_detail(const Json& document, const Detail& detail) {
  Json findings = Json::array();
  for (const Json& found : document["findings"].items()) {
    // Half a command would be worse than none.
    findings.push(
        Json::object()
            .set("id", found["id"])
            .set("severity", found["severity"])
            .set("message", shortened(found["message"].string().value_or(""), detail.message_columns))
            .set("fix", detail.has_fixes ? found["fix"] : Json("run doctor there")));
  }
  Json kept = Json::object();
  kept.set("schema", document["schema"]).set("node", document["node"]).set("abridged", true);
  if (detail.has_summary) kept.set("summary", document["summary"]).set("unchecked", document["unchecked"]);
  return kept.set("findings", findings);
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
