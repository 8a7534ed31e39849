#include "holds/history.h"

#include <sys/stat.h>

#include <ctime>

#include "base/files.h"
#include "base/json.h"
#include "holds/observed.h"

namespace gpufence {

std::string history_file(const std::string& lasting, int64_t time) {
  const time_t seconds = time;
  tm date{};
  gmtime_r(&seconds, &date);
  return text("{}/history/{}-{:02}.jsonl", lasting, date.tm_year + 1900, date.tm_mon + 1);
}

Result<void> add_to_history(const std::string& lasting, Json record) {
  const int64_t now = time(nullptr);
  record["end"] = now;
  record["schema"] = 1;
  const std::string path = history_file(lasting, now);
  TRY(make_directories(std::string(parent_path(path)), 0755));
  const Fd file = TRY(open_file(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0 || fchmod(file.get(), 0644) != 0) return fail_errno("cannot write {}", path);
  // A line that a crash or a full disk cut short must not swallow the next.
  char last = '\n';
  const bool is_torn = size > 0 && pread(file.get(), &last, 1, size - 1) == 1 && last != '\n';
  Result<void> written = write_all(file.get(), text("{}{}\n", is_torn ? "\n" : "", one_line(record)));
  return written ? Result<void>() : written.take_error().context(text("cannot write {}", path));
}

Result<void> add_to_history(const Site& site, const Hold& hold, std::string_view ended_by) {
  std::vector<std::string> ids;
  for (size_t i = 0; i < hold.gpus.size(); ++i) {
    const std::optional<GpuRef> ref = site.node.at_address(hold.gpus[i]);
    const bool is_noted = i < hold.uuids.size() && !hold.uuids[i].empty();
    ids.push_back(is_noted ? hold.uuids[i] : ref ? site.node.id_of(*ref) : hold.gpus[i]);
  }
  return add_to_history(
      site.lasting,
      {{"kind", hold.kind},
       {"id", hold.job.empty() ? hold.id : hold.job},
       {"name", hold.name},
       {"uid", hold.uid},
       {"memory", hold.memory},
       {"gpus", ids},
       {"start", hold.since},
       {"idle_seconds", read_observed(site.ledger).value_or({}).idle_seconds[hold.record_name()]},
       {"ended_by", ended_by}});
}

}  // namespace gpufence
