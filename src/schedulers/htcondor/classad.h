// The ClassAds that HTCondor writes for a job (.job.ad, .machine.ad): one "Name = expression" a line.
// Nothing is evaluated.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "base/result.h"

namespace gpufence {

inline constexpr size_t kLargestClassAd = size_t{4} << 20;
inline constexpr size_t kDeepestClassAd = 48;  // of brackets of any kind

class ClassAd {
 public:
  // Refuses an ad that is cut short, malformed or past a limit. The error names the line.
  static Result<ClassAd> parse(std::string_view content);
  // As `parse`, and the error names the file.
  static Result<ClassAd> read(const std::string& path);

  // The expression as written. Names ignore case, and the last assignment counts.
  std::optional<std::string> find(std::string_view name) const;
  // find() as classad_value() gives it; null where there is no such attribute.
  Json value(std::string_view name) const;

 private:
  std::vector<std::pair<std::string, std::string>> attributes_;
};

// A literal as the same JSON value, with `undefined` as null, a list as an array and a nested ad as an
// object. Any other expression is a string of its text. `written` comes from ClassAd::find.
Json classad_value(std::string_view written);

}  // namespace gpufence
