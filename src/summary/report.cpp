#include "summary/report.h"

#include "base/json.h"
#include "base/text.h"

namespace gpufence::summary {
namespace {

constexpr size_t kMaxDepth = 64;

std::string without_identities(std::string line) {
  constexpr std::string_view kUuid = "0123456789abcdef-", kNumber = "0123456789";
  for (const auto& [label, digits] : {std::pair<std::string_view, std::string_view>{"GPU-", kUuid},
                                      {"MIG-", kUuid},
                                      {"process ", kNumber}}) {
    for (size_t at = 0; (at = line.find(label, at)) != std::string::npos;) {
      at += label.size();
      const size_t length = std::min(line.find_first_not_of(digits, at), line.size()) - at;
      if (length > 0) line.replace(at, length, "*");
    }
  }
  return line;
}

// The library calls this for each value. Building the whole document would take several times as long, and
// 10,000 nodes print 40 MB. A path is like "/findings//id", with nothing for an array's index.
class Gleaner {
 public:
  bool null() { return true; }
  bool boolean(bool) { return true; }
  bool number_integer(int64_t) { return true; }
  bool number_float(double, const std::string&) { return true; }
  bool binary(nlohmann::json::binary_t&) { return true; }
  bool parse_error(size_t, const std::string&, const std::exception&) { return false; }

  bool number_unsigned(uint64_t value) {
    if (is_at("/schema")) schema_ = value;
    if (path_.ends_with("/trespassers//pid") && !report_.findings.empty())
      report_.findings.back().message += text(" (process {})", value);
    return true;
  }

  bool string(std::string& value) {
    if (is_at("/node")) report_.node = value;
    if (is_at("/summary")) report_.what = without_identities(value);
    if (is_at("/unchecked/") || is_at("/notes/")) report_.unchecked.push_back(without_identities(value));
    if (report_.findings.empty()) return true;
    Finding& finding = report_.findings.back();
    if (is_at("/findings//id")) finding.id = value;
    if (is_at("/findings//message")) finding.message = value;
    if (is_at("/findings//fix")) finding.fix = value;
    if (is_at("/findings//severity") && value == "warning") finding.severity = Severity::warning;
    if (is_at("/findings//severity") && value == "note") finding.severity = Severity::note;
    if (path_.ends_with("/trespassers//user")) finding.message += text(" by {}", value);
    return true;
  }

  bool start_object(size_t) {
    if (is_at("/findings/")) report_.findings.emplace_back();
    if (is_at("/gpus/")) ++gpus_;
    if (is_at("/gpus//mig/")) ++instances_;
    if (is_at("/gpus//holders/") && std::exchange(last_held_, gpus_) != gpus_) ++held_;
    if (path_.ends_with("/trespassers/")) {
      report_.findings.push_back({"trespasser", Severity::warning, "a GPU is used without a grant",
                                  "'gpufence status' on that node shows the process"});
    }
    return descend();
  }
  bool start_array(size_t) {
    is_doctors_ = is_doctors_ || is_at("/findings");
    is_status_ = is_status_ || is_at("/queue");
    return descend();
  }
  bool key(std::string& name) {
    path_.resize(starts_.back() + 1);
    path_ += name;
    return true;
  }
  bool end_object() { return end_array(); }
  bool end_array() {
    path_.resize(starts_.back());
    starts_.pop_back();
    return true;
  }

  Result<Report> take() {
    if (!is_doctors_ && !is_status_) return fail("neither doctor's nor status's JSON");
    if (schema_ != 1) return fail("its schema is not 1");
    if (is_doctors_) return std::move(report_);
    report_.what =
        counted(gpus_, "GPU") + (instances_ == 0 ? "" : ", " + counted(instances_, "MIG instance"));
    report_.use = text("{} held", counted(held_, "GPU"));
    return std::move(report_);
  }

 private:
  bool is_at(std::string_view path) const { return path_ == path; }
  bool descend() {
    starts_.push_back(path_.size());
    path_ += '/';
    return starts_.size() <= kMaxDepth;
  }

  std::string path_;
  std::vector<size_t> starts_;  // where each open object or array begins its part of the path
  Report report_;
  uint64_t schema_ = 0;
  size_t gpus_ = 0, instances_ = 0, held_ = 0, last_held_ = 0;
  bool is_doctors_ = false, is_status_ = false;
};

}  // namespace

Result<Report> parse_report(std::string_view document) {
  Gleaner gleaner;
  // The library would take a zero byte for the end, and pass over the rest.
  if (document.find('\0') != std::string_view::npos || !nlohmann::json::sax_parse(document, &gleaner))
    return fail("not valid JSON");
  return gleaner.take();
}

}  // namespace gpufence::summary
