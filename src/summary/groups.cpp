#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "summary/summary.h"

namespace gpufence::summary {
namespace {

using Reports = std::vector<const Report*>;
// All that makes two nodes alike, but for how many of their GPUs are held.
using Likeness =
    std::tuple<std::string, std::set<std::pair<std::string, Severity>>, std::vector<std::string>>;

Likeness likeness_of(const Report& report) {
  Likeness likeness{report.what, {}, report.unchecked};
  for (const Finding& finding : report.findings) std::get<1>(likeness).emplace(finding.id, finding.severity);
  return likeness;
}

// A node appears once for each task that ran there.
void drop_repeats(std::vector<std::string>& nodes) {
  std::sort(nodes.begin(), nodes.end());
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
}

Group group_of(const Reports& reports) {
  const Report& first = *reports.front();
  Group group{.what = first.use.empty() ? first.what : text("{}; {}", first.what, first.use),
              .unchecked = first.unchecked};
  std::map<std::pair<std::string_view, std::string_view>, Group::Remark> remarks;
  for (const Report* report : reports) {
    group.nodes.push_back(report->node);
    for (const Finding& finding : report->findings) {
      Group::Remark& remark = remarks[{finding.id, finding.message}];
      if (remark.nodes.empty()) remark.finding = finding;
      remark.nodes.push_back(report->node);
    }
  }
  drop_repeats(group.nodes);
  for (auto& [words, remark] : remarks) {
    drop_repeats(remark.nodes);
    group.remarks.push_back(std::move(remark));
  }
  std::stable_sort(group.remarks.begin(), group.remarks.end(), [](const auto& a, const auto& b) {
    return std::forward_as_tuple(b.finding.severity, a.finding.id, b.nodes.size()) <
           std::forward_as_tuple(a.finding.severity, b.finding.id, a.nodes.size());
  });
  return group;
}

}  // namespace

std::vector<Group> group_reports(const std::vector<Report>& reports) {
  std::map<Likeness, std::map<std::string, Reports>> kinds;
  for (const Report& report : reports) kinds[likeness_of(report)][report.use].push_back(&report);

  std::vector<std::pair<size_t, Group>> ranked;  // with the number of nodes of its kind
  for (const auto& [likeness, by_use] : kinds) {
    const size_t first = ranked.size();
    size_t nodes = 0;
    for (const auto& [use, alike] : by_use)
      nodes += ranked.emplace_back(0, group_of(alike)).second.nodes.size();
    for (size_t i = first; i < ranked.size(); ++i) ranked[i].first = nodes;
  }
  std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) {
    return std::tuple(b.second.severity(), a.first) < std::tuple(a.second.severity(), b.first);
  });
  std::vector<Group> groups;
  groups.reserve(ranked.size());
  for (auto& [nodes, group] : ranked) groups.push_back(std::move(group));
  return groups;
}

}  // namespace gpufence::summary
