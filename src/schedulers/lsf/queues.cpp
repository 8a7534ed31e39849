#include "schedulers/lsf/queues.h"

#include "base/files.h"
#include "base/text.h"
#include "process/environment.h"

namespace gpufence {
namespace {

std::string_view unquoted(std::string_view value) {
  const bool is_quoted =
      value.size() > 1 && has_text("\"'", value.substr(0, 1)) && value.back() == value.front();
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

}  // namespace

std::vector<LsfQueue> parse_lsf_queues(std::string_view content) {
  std::vector<LsfQueue> queues;
  int number = 0;
  for (const std::string_view whole : lines(content)) {
    ++number;
    const std::string line(whole.substr(0, whole.find('#')));
    const std::string plain = lower(line);
    if (words(plain) == std::vector<std::string_view>{"begin", "queue"}) queues.push_back({.line = number});
    const auto setting = cut(line, '=');
    if (!setting || queues.empty() || words(setting->second).empty()) continue;
    const std::string_view first = unquoted(words(setting->second).front());
    if (equals_ignoring_case(trim(setting->first), "QUEUE_NAME")) queues.back().name = first;
    if (!equals_ignoring_case(trim(setting->first), "JOB_STARTER")) continue;
    queues.back().line = number;
    queues.back().starter = first.ends_with("/gpufence/lsf-starter") ? first : "";
  }
  return queues;
}

std::optional<std::string> find_lsf_queues() {
  const std::string settings =
      read_file(Environment::current().get("LSF_ENVDIR").value_or("/etc") + "/lsf.conf").value_or("");
  const std::optional<std::string_view> folder = field(settings, "LSB_CONFDIR", '=');
  if (!folder) return std::nullopt;
  for (const std::string& cluster : names_in(std::string(unquoted(*folder))).value_or({})) {
    const std::string path = text("{}/{}/configdir/lsb.queues", unquoted(*folder), cluster);
    if (exists(path)) return path;
  }
  return std::nullopt;
}

}  // namespace gpufence
