#include "schedulers/pbs/job.h"

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

std::string_view short_host(std::string_view name) {
  return name.substr(0, name.find_first_of(".:/"));
}

}  // namespace

PbsConf::PbsConf(const std::optional<std::string>& chosen)
    : content_(read_file(chosen.value_or("/etc/pbs.conf")).value_or("")) {}

// To PBS the last assignment counts.
std::optional<std::string> PbsConf::get(std::string_view name) const {
  std::optional<std::string> value;
  for (const std::string_view line : lines(content_)) {
    if (const auto found = field(line, name, '=')) value = *found;
  }
  return value;
}

Result<size_t> count_local_gpus(const PbsJob& job) {
  // Each parenthesis is one host's part of a chunk, and exec_host names those hosts in the same order.
  const std::vector<std::string_view> hosts = split(job.exec_host, '+');
  size_t group = 0;
  std::optional<size_t> by_name;
  std::optional<size_t> by_host;
  for (std::string_view piece : split(job.exec_vnode, '+')) {
    const bool ends_group = piece.ends_with(')');
    piece = piece.substr(0, piece.find(')'));
    const std::vector<std::string_view> fields = split(after_prefix(piece, "(").value_or(piece), ':');
    size_t count = 0;
    for (const std::string_view resource : fields) {
      const auto value = after_prefix(resource, "ngpus=");
      const auto number = parse_number<uint16_t>(value.value_or("0"));
      if (!number) return fail("'{}' in the job's exec_vnode is not a count", resource);
      count += *number;
    }
    if (fields[0].substr(0, fields[0].find('[')) == job.host) by_name = by_name.value_or(0) + count;
    if (group < hosts.size() && short_host(hosts[group]) == short_host(job.host))
      by_host = by_host.value_or(0) + count;
    if (ends_group) ++group;
  }
  if (by_name || by_host) return by_name ? *by_name : *by_host;
  return fail("the job's exec_vnode, {}, has no chunk on {}", job.exec_vnode, job.host);
}

}  // namespace gpufence
