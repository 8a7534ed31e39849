#include "status/history/record.h"

#include <array>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "holds/history.h"

namespace gpufence::history {
namespace {

constexpr std::array<std::pair<std::string_view, std::string Record::*>, 6> kTexts{
    {{"kind", &Record::kind},
     {"id", &Record::id},
     {"name", &Record::name},
     {"scheduler", &Record::scheduler},
     {"job", &Record::job},
     {"ended_by", &Record::ended_by}}};
constexpr std::array<std::pair<std::string_view, int64_t Record::*>, 5> kNumbers{
    {{"uid", &Record::uid},
     {"start", &Record::start},
     {"end", &Record::end},
     {"idle_seconds", &Record::idle_seconds},
     {"schema", &Record::schema}}};

// Reads the plain lines that gpufence writes, and gives up on any other.
class PlainLine {
 public:
  explicit PlainLine(std::string_view line) : rest_(line) {}

  bool read(Record& record) {
    if (!skip("{")) return false;
    do {
      std::string_view key;
      if (!string(key) || !skip(":") || !(key == "gpus" ? list(record.gpus) : scalar(key, record)))
        return false;
    } while (skip(","));
    return rest_ == "}" && has_gpus_;
  }

 private:
  bool skip(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool string(std::string_view& value) {
    if (!skip("\"")) return false;
    size_t size = 0;
    while (size < rest_.size() && rest_[size] >= ' ' && rest_[size] <= '~' && rest_[size] != '"' &&
           rest_[size] != '\\')
      ++size;
    value = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return skip("\"");
  }

  bool list(std::vector<std::string>& values) {
    size_t count = 0;
    if (!skip("[")) return false;
    for (std::string_view value; count == 0 || skip(","); ++count) {
      if (!string(value)) return false;
      values.resize(std::max(values.size(), count + 1));
      values[count] = value;
    }
    values.resize(count);
    has_gpus_ = true;
    return skip("]");
  }

  bool scalar(std::string_view key, Record& record) {
    std::string_view text;
    int64_t number = -1;
    if (rest_.starts_with('"')) {
      if (!string(text)) return false;
    } else if (!skip("null")) {
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
      const auto size = static_cast<size_t>(end - rest_.data());
      if (error != std::errc{} || rest_[0] == '-' || (rest_[0] == '0' && size > 1)) return false;
      rest_.remove_prefix(size);
    }
    for (const auto& [name, field] : kTexts) {
      if (name == key) record.*field = text;
    }
    for (const auto& [name, field] : kNumbers) {
      if (name == key) record.*field = number;
    }
    return true;
  }

  std::string_view rest_;
  bool has_gpus_ = false;
};

bool is_sound(Record& record) {
  constexpr int64_t kYear10000 = 253'402'300'800;
  record.idle_seconds = std::max<int64_t>(record.idle_seconds, 0);
  return record.schema == 1 && !record.kind.empty() && record.uid >= 0 && record.uid < UINT32_MAX &&
         record.start >= 0 && record.end >= 0 && record.start < kYear10000 && record.end < kYear10000 &&
         !record.gpus.empty();
}

// Without the line ends. What is longer than a block is no record, and comes in pieces.
Result<void> for_each_line(int file, const std::function<Result<void>(std::string_view)>& visit) {
  std::string block(size_t{1} << 20, '\0');
  for (size_t kept = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file, block.data() + kept, block.size() - kept));
    if (count < 0) return fail_errno("cannot read it");
    std::string_view rest(block.data(), kept + count);
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1))
      TRY(visit(rest.substr(0, end)));
    if (count == 0 || rest.size() == block.size()) TRY(visit(std::exchange(rest, {})));
    if (count == 0) return {};
    kept = rest.size();
    std::char_traits<char>::move(block.data(), rest.data(), kept);
  }
}

}  // namespace

bool parse_record_slowly(std::string_view line, Record& record) {
  const Json json = parse_json(line).value_or({});
  for (const auto& [name, field] : kTexts) record.*field = string_in(member(json, name)).value_or("");
  for (const auto& [name, field] : kNumbers) record.*field = integer_in(member(json, name)).value_or(-1);
  record.gpus = strings_in(member(json, "gpus")).value_or(std::vector<std::string>());
  return is_sound(record);
}

bool parse_record(std::string_view line, Record& record) {
  for (const auto& [name, field] : kTexts) (record.*field).clear();
  for (const auto& [name, field] : kNumbers) record.*field = -1;
  return PlainLine(line).read(record) ? is_sound(record) : parse_record_slowly(line, record);
}

Result<std::vector<Error>> read_history(const std::string& lasting, int64_t since,
                                        const std::function<Result<void>(const Record&)>& visit) {
  const std::string first = history_file(lasting, since);
  const std::string folder(parent_path(first));
  std::vector<Error> passed_over;
  Record record;
  const std::vector<std::string> names = TRY(names_in(folder));
  for (const std::string& name : names) {
    if (!name.ends_with(".jsonl") || name < base_name(first)) continue;
    const std::string path = text("{}/{}", folder, name);
    size_t number = 0, damaged = 0, first_damaged = 0;
    Result<void> visited;
    const Result<Fd> file = open_file(path, O_RDONLY | O_NONBLOCK);
    const Result<void> read = !file ? file.error() : for_each_line(file->get(), [&](std::string_view line) {
      ++number;
      if (line = trim(line); line.empty()) return visited;
      if (!parse_record(line, record)) {
        if (damaged++ == 0) first_damaged = number;
      } else if (record.end >= since) {
        visited = visit(record);
      }
      return visited;
    });
    TRY(std::move(visited));
    if (!read) passed_over.push_back(file ? Error(read.error()).context(path) : read.error());
    if (damaged > 0)
      passed_over.push_back(fail("{}:{}: this line is damaged; {} of that file left out", path, first_damaged,
                                 counted(damaged, "line")));
  }
  return passed_over;
}

}  // namespace gpufence::history
