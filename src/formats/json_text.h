// Where the values of a JSON document stand in its text, which a parsed Json no longer knows.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/source.h"

namespace gpufence {

// A value in a document that Json::parse has accepted.
struct JsonText {
  std::string_view content;  // empty for a member that is absent
  int line = 0;              // where it starts

  static JsonText of_document(std::string_view document);
  // The last member with that key, as in Json and in Python.
  JsonText member(std::string_view key) const;
  std::vector<JsonText> elements() const;
};

// Places an error of Json::parse in `document`, and names its likely cause.
Fault json_fault(const Error& error, std::string_view document, const std::string& path);

}  // namespace gpufence
