#include "node/nvidia_information.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "node/memo.h"

namespace gpufence {
namespace {

constexpr const char* kMemo = "inventory";
constexpr size_t kSizeLimit = 4096;
constexpr int kFirstReadMs = 2000;  // for each of three attempts
constexpr int kSecondLookMs = 100;  // where there is an earlier answer to fall back on

struct Reading {
  std::string name, path;
  std::string stamp;  // of the file now
  Json answer;        // `text` or `error`, with the `stamp` and `binding` that it holds for
  bool is_settled = false;
};
using Readings = std::vector<Reading*>;

// The driver takes no lock for this. /proc reuses inode numbers, but dates an inode when it makes it.
std::string stamp_of(const std::string& path) {
  struct statx status {};
  if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_INO | STATX_SIZE | STATX_CTIME, &status) != 0)
    return "";
  return text("{}:{}:{}:{}.{}", status.stx_dev_minor, status.stx_ino, status.stx_size,
              status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec);
}

// A stamp also changes when the kernel drops an unused inode. This changes only when the driver lets go of
// the GPU, because /sys does not reuse inode numbers.
std::string binding_of(const std::string& pci) {
  struct stat status {};
  const std::string link = text("/sys/bus/pci/devices/{}/driver", pci);
  return lstat(link.c_str(), &status) == 0 ? std::to_string(status.st_ino) : "";
}

void recall_from(const Json& memo, std::vector<Reading>& readings) {
  for (Reading& reading : readings) {
    const Json& answer = member(memo, reading.name);
    if (reading.is_settled || !answer.is_object()) continue;
    const bool is_same_file = string_in(member(answer, "stamp")) == reading.stamp;
    const std::string binding = is_same_file ? "" : binding_of(reading.name);
    if (!is_same_file && (binding.empty() || string_in(member(answer, "binding")) != binding)) continue;
    if (string_in(member(answer, "text")) || reading.answer.is_null()) reading.answer = answer;
    reading.is_settled =
        is_same_file && !uuid_in_information(string_in(member(answer, "text")).value_or("")).empty();
  }
}

Json answer_of(const Result<std::string>& content) {
  return content ? Json{{"text", *content}} : Json{{"error", content.error().message}};
}

// In a child, because nothing interrupts a read that waits for the driver's lock.
void read_within(const Readings& readings, int limit_ms) {
  if (readings.empty()) return;
  const auto read = [&]() -> Result<std::string> {
    Json answers = Json::array();
    for (const Reading* reading : readings)
      answers.push_back(answer_of(read_file(reading->path, kSizeLimit)));
    return one_line(answers);
  };
  const Result<std::string> line = ask_child(read, limit_ms);
  const Json answers = line ? parse_json(*line).value_or({}) : Json();
  for (size_t i = 0; i < readings.size(); ++i) {
    Reading& reading = *readings[i];
    reading.is_settled = answers.is_array() && i < answers.size();
    if (reading.is_settled) {
      reading.answer = answers[i];
    } else if (!line && !string_in(member(reading.answer, "text"))) {
      reading.answer = answer_of(Error(line.error()).context(text("cannot read {}", reading.path)));
    }
  }
}

Readings unsettled(Readings readings) {
  std::erase_if(readings, [](const Reading* reading) { return reading->is_settled; });
  return readings;
}

void recall_into(std::vector<Reading>& readings, Recall recall) {
  const auto some_are_open = [&] {
    return std::any_of(readings.begin(), readings.end(), [](const Reading& one) { return !one.is_settled; });
  };
  if (some_are_open()) recall_from(recall_roots(kMemo), readings);
  if (some_are_open() && recall == Recall::own_too && geteuid() != 0)
    recall_from(recall_own(kMemo), readings);
}

// Together; then one by one, in case a single GPU is stuck; then together again, in case one was starting.
// Where hundreds of launches start at once it is the child that is slow, and another launch has the answer.
void read_for_the_first_time(const Readings& readings, const std::function<void()>& recall_again) {
  const auto attempt = [&](const Readings& some, int limit_ms) {
    read_within(unsettled(some), limit_ms);
    if (!unsettled(some).empty()) recall_again();
  };
  attempt(readings, kFirstReadMs);
  const Readings silent = unsettled(readings);
  for (Reading* reading : silent) attempt({reading}, 1 + kFirstReadMs / static_cast<int>(silent.size()));
  if (unsettled(silent).size() == silent.size()) attempt(silent, kFirstReadMs);
}

void read_and_remember(std::vector<Reading>& readings, Recall recall) {
  Readings known;
  Readings unknown;
  for (Reading& reading : readings) {
    if (!reading.is_settled) (reading.answer.is_null() ? unknown : known).push_back(&reading);
  }
  if (known.empty() && unknown.empty()) return;
  read_for_the_first_time(unknown, [&] { recall_into(readings, recall); });
  read_within(known, kSecondLookMs);
  // Where the whole driver was silent, the next launch should be as patient as this one.
  if (unsettled(unknown).size() == readings.size()) return;
  Json memo = Json::object();
  for (Reading& reading : readings) {
    reading.answer["stamp"] = reading.stamp;
    reading.answer["binding"] = binding_of(reading.name);
    memo[reading.name] = reading.answer;
  }
  remember(kMemo, memo);
}

}  // namespace

std::vector<Result<std::string>> read_nvidia_information(const std::string& gpus,
                                                         const std::vector<std::string>& names,
                                                         Recall recall) {
  std::vector<Reading> readings;
  readings.reserve(names.size());
  for (const std::string& name : names) {
    Reading& reading = readings.emplace_back(Reading{name, text("{}/{}/information", gpus, name)});
    if (recall != Recall::nothing) reading.stamp = stamp_of(reading.path);
    if (!reading.stamp.empty()) continue;
    reading.answer = answer_of(read_file(reading.path, kSizeLimit));
    reading.is_settled = true;
  }
  recall_into(readings, recall);
  read_and_remember(readings, recall);

  std::vector<Result<std::string>> texts;
  for (const Reading& reading : readings) {
    const std::optional<std::string> content = string_in(member(reading.answer, "text"));
    texts.push_back(
        content ? Result<std::string>(*content)
                : fail("{}", string_in(member(reading.answer, "error")).value_or("it gave no description")));
  }
  return texts;
}

std::string_view uuid_in_information(std::string_view information) {
  // Question marks, or no line at all, stand for one that is unknown.
  const std::string_view uuid = field(information, "GPU UUID", ':').value_or("");
  const bool is_known =
      uuid.starts_with("GPU-") && uuid.find_first_not_of("0123456789abcdef-", 4) == std::string_view::npos;
  return is_known ? uuid : "";
}

}  // namespace gpufence
