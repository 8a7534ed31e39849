#include "status/history/report.h"

#include <algorithm>
#include <ctime>

#include "base/duration.h"
#include "base/json.h"
#include "base/local_time.h"
#include "base/quote.h"
#include "base/table.h"
#include "base/text.h"
#include "holds/hold.h"

namespace gpufence::history {
namespace {

bool is_plain(std::string_view input) {
  return std::all_of(input.begin(), input.end(),
                     [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

void append_json(std::string& output, std::string_view before, const std::string& value) {
  output += before;
  if (value.empty() || !is_plain(value)) {
    output += value.empty() ? "null" : one_line(value);
  } else {
    output.append(1, '"').append(value).append(1, '"');
  }
}

// A spreadsheet would run a cell that starts like a formula, even in quotes.
void append_csv(std::string& output, const std::string& value) {
  const std::string_view start = trim(value).substr(0, 1);
  output += !start.empty() && has_text("=+-@", start) ? "\"'" : "\"";
  if (is_plain(value)) {
    output += value;
  } else {
    for (const char c : printable(value)) output.append(c == '"' ? 2 : 1, c);
  }
  output += "\",";
}

std::string utc_text(int64_t seconds) {
  const time_t time = seconds;
  tm date{};
  gmtime_r(&time, &date);
  return text("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday,
              date.tm_hour, date.tm_min, date.tm_sec);
}

// The rows are printed as they are read, so a long cell pushes the rest of its own row only.
void append_cell(std::string& output, const std::string& value, size_t width) {
  const bool is_safe = is_plain(value);
  output += is_safe ? value : printable(value);
  output.append(2 + width - std::min(width, is_safe ? value.size() : columns_of(value)), ' ');
}

void append_row(std::string& output, const std::array<std::string, 7>& cells, const std::string& name) {
  constexpr std::array<size_t, 7> kWidths{16, 6, 8, 8, 8, 4, 10};
  for (size_t i = 0; i < cells.size(); ++i) append_cell(output, cells[i], kWidths[i]);
  append_cell(output, name, 0);
  output.erase(output.find_last_not_of(' ') + 1) += '\n';
}

std::string hours_text(double seconds, Format format) {
  return text("{:.{}f}", seconds / 3600, format == Format::table ? 1 : 4);
}

}  // namespace

Report::Report(Format format, Grouping grouping, int64_t since, const Node& node,
               std::function<std::string(uid_t)> name_of_user)
    : format_(format), grouping_(grouping), since_(since), name_of_user_(std::move(name_of_user)) {
  unsigned index = 0;
  for (const Gpu& gpu : node.gpus) {
    if (!gpu.excluded) indices_[gpu.id()] = indices_[gpu.address] = std::to_string(index++);
  }
  if (format == Format::json)
    output = text("{{\n  \"schema\": 1,\n  \"{}\": [", grouping == Grouping::none ? "records" : "totals");
  if (format == Format::csv && grouping == Grouping::none)
    output = "kind,id,name,user,gpus,ended_by,scheduler,job,start,end,idle_seconds\n";
}

const std::string& Report::user_of(const Record& record) {
  const auto [entry, is_new] = users_.try_emplace(record.uid);
  if (is_new) entry->second = name_of_user_(static_cast<uid_t>(record.uid));
  return entry->second;
}

std::string Report::label_of(const std::string& gpu) const {
  const auto index = indices_.find(gpu);
  return index != indices_.end() ? index->second : short_id(gpu);
}

void Report::add(const Record& record) {
  if (grouping_ != Grouping::none) return add_to_totals(record);
  if (format_ == Format::table) add_to_table(record);
  if (format_ == Format::json) add_to_json(record);
  if (format_ == Format::csv) add_to_csv(record);
  ++listed_;
}

void Report::add_to_table(const Record& record) {
  if (listed_ == 0) append_row(output, {"START", "FOR", "USER", "KIND", "ID", "GPUS", "ENDED BY"}, "NAME");
  std::string gpus;
  for (const std::string& gpu : record.gpus) gpus.append(gpus.empty() ? "" : ",").append(label_of(gpu));
  const bool goes_on = record.end == 0;
  append_row(
      output,
      {local_time_text(record.start), duration_text((goes_on ? time(nullptr) : record.end) - record.start),
       user_of(record), record.kind == kReservation ? "reserved" : record.kind, record.id, gpus,
       goes_on ? "(goes on)" : record.ended_by},
      record.job.empty() ? record.name : text("in {} {}", record.scheduler, record.job));
}

void Report::add_to_json(const Record& record) {
  append_json(output, listed_ == 0 ? "\n    {\"kind\": " : ",\n    {\"kind\": ", record.kind);
  append_json(output, ", \"id\": ", record.id);
  append_json(output, ", \"name\": ", record.name);
  append_json(output, ", \"user\": ", user_of(record));
  for (const std::string& gpu : record.gpus)
    append_json(output, &gpu == record.gpus.data() ? ", \"gpus\": [" : ", ", gpu);
  append_json(output, "], \"ended_by\": ", record.ended_by);
  append_json(output, ", \"scheduler\": ", record.scheduler);
  append_json(output, ", \"job\": ", record.job);
  output += text(R"(, "uid": {}, "start": {}, "end": {}, "idle_seconds": {}}})", record.uid, record.start,
                 record.end != 0 ? std::to_string(record.end) : "null", record.idle_seconds);
}

void Report::add_to_csv(const Record& record) {
  const std::string gpus = join(record.gpus, " ");
  for (const std::string* cell : {&record.kind, &record.id, &record.name, &user_of(record), &gpus,
                                  &record.ended_by, &record.scheduler, &record.job})
    append_csv(output, *cell);
  output += text("{},{},{}\n", utc_text(record.start), record.end != 0 ? utc_text(record.end) : "",
                 record.idle_seconds);
}

void Report::add_to_totals(const Record& record) {
  if (record.kind == kDrain) return;
  const auto whole = static_cast<double>(std::max<int64_t>(record.end - record.start, 0));
  const auto seconds = static_cast<double>(std::max<int64_t>(record.end - std::max(record.start, since_), 0));
  const double idle =
      whole > 0 ? std::min(static_cast<double>(record.idle_seconds), whole) * seconds / whole : 0;
  const auto count = [&](Total& total, double gpus) {
    if (record.kind == kTrespass) {
      ++total.trespasses;
    } else if (record.kind == kReservation) {
      total.reserved_seconds += gpus * seconds;
    } else {
      ++total.runs;
      total.seconds += gpus * seconds;
      total.idle_seconds += gpus * idle;
    }
  };
  if (grouping_ == Grouping::user)
    return count(totals_[user_of(record)], static_cast<double>(record.gpus.size()));
  for (const std::string& gpu : record.gpus) count(totals_[gpu], 1);
}

void Report::write_totals() {
  const bool by_user = grouping_ == Grouping::user;
  std::vector<std::pair<std::string, Total>> totals(totals_.begin(), totals_.end());
  // The busiest user first, and the GPUs by index.
  const auto rank = [&](const std::pair<std::string, Total>& entry) {
    const std::string label = by_user ? entry.first : label_of(entry.first);
    return std::tuple(by_user ? -entry.second.seconds : static_cast<double>(label.size()), label);
  };
  std::sort(totals.begin(), totals.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });

  const char* key = by_user ? "user" : "gpu";
  std::vector<std::vector<std::string>> rows{
      {by_user ? "USER" : "GPU", "RUNS", "GPU-HOURS", "IDLE-HOURS", "RESERVED-HOURS", "TRESPASSES"}};
  if (format_ == Format::csv) output += text("{},runs,gpu_hours,idle_hours,reserved_hours,trespasses\n", key);
  for (const auto& [name, total] : totals) {
    std::vector<std::string> cells{std::to_string(total.runs), hours_text(total.seconds, format_),
                                   hours_text(total.idle_seconds, format_),
                                   hours_text(total.reserved_seconds, format_),
                                   std::to_string(total.trespasses)};
    if (format_ == Format::json) {
      append_json(output, text("{}\n    {{\"{}\": ", listed_ == 0 ? "" : ",", key), name);
      output +=
          text(R"(, "runs": {}, "gpu_hours": {}, "idle_hours": {}, "reserved_hours": {}, "trespasses": {}}})",
               cells[0], cells[1], cells[2], cells[3], cells[4]);
    } else if (format_ == Format::csv) {
      append_csv(output, name);
      output += join(cells, ",") + "\n";
    } else {
      cells.insert(cells.begin(), by_user ? name : label_of(name));
      rows.push_back(std::move(cells));
    }
    ++listed_;
  }
  if (rows.size() > 1) output += format_table(rows);
}

void Report::finish() {
  if (grouping_ != Grouping::none) write_totals();
  if (format_ == Format::json) output += "\n  ]\n}\n";
  if (format_ == Format::table && listed_ == 0) output += "Nothing is recorded.\n";
}

}  // namespace gpufence::history
