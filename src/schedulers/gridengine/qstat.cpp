#include "schedulers/gridengine/qstat.h"

#include <cstdlib>

#include "base/text.h"

namespace gpufence::gridengine {
namespace {

// Releases differ in what they call a list's elements, but not in the names of the fields. So a record is
// taken to run from one of its first fields to the next record's. qstat escapes every '<' in a value.
std::vector<std::string_view> records(std::string_view xml, std::string_view first_field) {
  const std::string tag = text("<{}>", first_field);
  std::vector<std::string_view> found;
  for (size_t start = xml.find(tag); start != std::string_view::npos;) {
    const size_t next = xml.find(tag, start + 1);
    found.push_back(xml.substr(start, next - start));
    start = next;
  }
  return found;
}

std::string_view content_of(std::string_view xml, std::string_view name) {
  const std::vector<std::string_view> found = records(xml, name);
  if (found.empty()) return {};
  const std::string_view rest = found.front().substr(name.size() + 2);
  return rest.substr(0, rest.find(text("</{}>", name)));
}

double number_in(std::string_view xml, std::string_view name) {
  return strtod(std::string(content_of(xml, name)).c_str(), nullptr);
}

// None where the task was granted no such resource on any host.
Result<std::optional<Share>> granted(std::string_view task, const GpuResources& resources, const Seat& seat) {
  std::optional<Share> share;
  for (const std::string_view grant : records(task, "GRU_name")) {
    const std::string_view name = content_of(grant, "GRU_name");
    if (!resources.has(name)) continue;
    if (!share) share.emplace();
    if (!equals_ignoring_case(content_of(grant, "GRU_host"), seat.host)) continue;
    const std::vector<std::string_view> ids = records(grant, "RESL_value");
    for (const std::string_view id : ids) share->names.emplace_back(content_of(id, "RESL_value"));
    if (ids.empty()) share->count += TRY(whole_count(name, number_in(grant, "GRU_amount")));
  }
  return share;
}

}  // namespace

Result<Share> share_in_qstat(std::string_view xml, const GpuResources& resources, const Seat& seat) {
  if (content_of(xml, "JB_job_number") != std::to_string(seat.job) || !has_text(xml, "</detailed_job_info>"))
    return fail("qstat does not describe job {}", seat.job);
  for (const std::string_view task : records(xml, "JAT_task_number")) {
    if (content_of(task, "JAT_task_number") != std::to_string(seat.task)) continue;
    if (std::optional<Share> share = TRY(granted(task, resources, seat))) return std::move(*share);
  }
  std::vector<ResourceRequest> requests;
  for (const std::string_view request : records(content_of(xml, "JB_hard_resource_list"), "CE_name")) {
    const uint32_t counted = parse_number<uint32_t>(content_of(request, "CE_consumable")).value_or(0);
    requests.push_back({std::string(content_of(request, "CE_name")), number_in(request, "CE_doubleval"),
                        static_cast<ResourceRequest::Counted>(counted)});
  }
  return share_of(requests, resources, seat);
}

}  // namespace gpufence::gridengine
