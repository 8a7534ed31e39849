#include <set>

#include "base/json.h"
#include "base/quote.h"
#include "base/text.h"
#include "summary/host_list.h"
#include "summary/summary.h"

namespace gpufence::summary {
namespace {

constexpr size_t kWordingsShown = 3;
constexpr size_t kDamageShown = 50;

std::string_view verdict_on(const Group& group) {
  return group.severity() == Severity::note ? "ok" : severity_name(group.severity());
}

size_t count_nodes(const std::vector<Group>& groups, Severity at_least = Severity::note) {
  std::set<std::string_view> nodes;
  for (const Group& group : groups) {
    if (group.severity() >= at_least) nodes.insert(group.nodes.begin(), group.nodes.end());
  }
  return nodes.size();
}

void add_group(const Group& group, std::vector<std::string>& output) {
  output.push_back(text("{} ({}): {}{}{}", host_list(group.nodes), counted(group.nodes.size(), "node"),
                        verdict_on(group), group.what.empty() ? "" : ": ", group.what));
  for (auto next = group.remarks.begin(); next != group.remarks.end();) {
    const Finding& first = next->finding;
    size_t wordings = 0;
    for (; next != group.remarks.end() && next->finding.id == first.id; ++next) {
      if (++wordings > kWordingsShown) continue;
      output.push_back(text("  {}: {} [{}]{}", severity_name(next->finding.severity), next->finding.message,
                            first.id,
                            next->nodes.size() == group.nodes.size() ? "" : " on " + host_list(next->nodes)));
      if (wordings == 1 && !first.fix.empty()) output.push_back("    fix: " + first.fix);
    }
    if (wordings > kWordingsShown)
      output.push_back(text("  and {} more like these; --json lists all", wordings - kWordingsShown));
  }
  for (const std::string& gap : group.unchecked) output.push_back("  not checked: " + gap);
}

}  // namespace

std::string as_text(const std::vector<Group>& groups, const std::vector<Damage>& damaged) {
  std::vector<std::string> output;
  for (size_t i = 0; i < std::min(damaged.size(), kDamageShown); ++i) {
    const auto& [file, line, label, reason] = damaged[i];
    output.push_back(
        text("damaged: {}, line {}{}: {}", file, line, label.empty() ? "" : text(" ({})", label), reason));
  }
  if (damaged.size() > kDamageShown)
    output.push_back(text("damaged: and {} more; --json lists all", damaged.size() - kDamageShown));
  for (const Group& group : groups) add_group(group, output);
  output.push_back(text("{}, {} with problems{}", counted(count_nodes(groups), "node"),
                        count_nodes(groups, Severity::warning),
                        damaged.empty() ? "" : "; " + counted(damaged.size(), "damaged line")));
  std::string all;
  for (const std::string& line : output) all += printable(line) + "\n";
  return all;
}

Json as_json(const std::vector<Group>& groups, const std::vector<Damage>& damaged) {
  Json document{{"nodes", count_nodes(groups)}, {"groups", Json::array()}, {"damaged", Json::array()}};
  for (const Group& group : groups) {
    Json findings = Json::array();
    for (const Group::Remark& remark : group.remarks)
      findings.emplace_back(to_json(remark.finding))["hosts"] = host_list(remark.nodes);
    document["groups"].push_back(Json{{"hosts", host_list(group.nodes)},
                                      {"count", group.nodes.size()},
                                      {"verdict", verdict_on(group)},
                                      {"summary", group.what},
                                      {"findings", findings},
                                      {"unchecked", group.unchecked}});
  }
  for (const auto& [file, line, label, reason] : damaged) {
    document["damaged"].push_back(
        Json{{"file", file}, {"line", line}, {"label", string_or_null(label)}, {"reason", reason}});
  }
  return document;
}

}  // namespace gpufence::summary
