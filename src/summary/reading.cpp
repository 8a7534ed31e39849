#include "summary/reading.h"

#include <unordered_map>

#include "base/text.h"
#include "formats/source.h"

namespace gpufence::summary {
namespace {

struct Line {
  size_t number;
  std::string_view label;
  size_t indent;
  std::string_view content;  // trimmed
};

Line take_apart(std::string_view line, size_t number) {
  const auto ends_label = [&](size_t at) {
    return line[at] == ':' && (at + 1 == line.size() || has_text(" \t{", line.substr(at + 1, 1)));
  };
  std::string_view label;
  for (size_t at = 0; at < line.size() && line[at] != '"' && line[at] != '{'; ++at) {
    if (!ends_label(at)) continue;
    label = trim(line.substr(0, at));
    line.remove_prefix(at + 1);
    break;
  }
  line = without_bom(line);  // of a file that was joined to another
  const std::string_view content = trim(line);
  return {number, label, content.empty() ? 0 : static_cast<size_t>(content.data() - line.data()), content};
}

// As `clush -b` and dshbak draw above and below a node's name.
bool is_rule(std::string_view line) {
  return line.starts_with("-----") && trim(line).find_first_not_of('-') == std::string_view::npos;
}

class Reader {
 public:
  Reader(const std::string& file, Reading& reading) : file_(file), reading_(reading) {}

  void add(const Line& line) {
    const auto open = open_.find(line.label);
    const bool is_open = open != open_.end();
    if (is_open && (line.indent > open->second.first.indent || line.content.starts_with('}'))) {
      open->second.json += line.content;
      if (line.indent > open->second.first.indent) return;
      close(open->second);
      open_.erase(open);
    } else if (line.content == "{") {
      if (is_open) abandon(open->second);
      open_[line.label] = {line, "{", is_open && line.label.empty()};
    } else if (line.content.starts_with('{')) {
      accept(line, line.content);
    } else {
      damage(line, text("not JSON: {}", excerpt(line.content)));
    }
  }

  void finish() {
    for (const auto& [label, document] : open_) abandon(document);
  }

 private:
  struct Document {
    Line first;
    std::string json;
    bool may_be_mixed;  // with the rest of another, which could even give valid JSON
  };

  void damage(const Line& line, std::string reason) {
    reading_.damaged.push_back({file_, line.number, std::string(line.label), std::move(reason)});
  }

  void abandon(const Document& document) { damage(document.first, "the JSON that begins here has no end"); }

  void close(const Document& document) {
    if (!document.may_be_mixed) return accept(document.first, document.json);
    damage(document.first,
           "it begins inside another node's JSON; have each line labelled with its node or task");
  }

  void accept(const Line& first, std::string_view json) {
    Result<Report> report = parse_report(json);
    if (!report) return damage(first, text("{}: {}", report.error().message, excerpt(json)));
    if (report->node.empty() && !parse_number<uint64_t>(first.label)) report->node = first.label;
    if (report->node.empty()) return damage(first, "the JSON names no node");
    reading_.reports.push_back(report.take());
  }

  const std::string& file_;
  Reading& reading_;
  std::unordered_map<std::string_view, Document> open_;  // by label
};

}  // namespace

void read_reports(std::string_view content, const std::string& file, Reading& reading) {
  const auto earlier = static_cast<ptrdiff_t>(reading.damaged.size());
  Reader reader(file, reading);
  const std::vector<std::string_view> all = lines(content);
  for (size_t i = 0; i < all.size(); ++i) {
    if (is_rule(all[i]) && i + 2 < all.size() && is_rule(all[i + 2])) {
      i += 2;
    } else if (const Line line = take_apart(all[i], i + 1); !line.content.empty()) {
      reader.add(line);
    }
  }
  reader.finish();
  std::sort(reading.damaged.begin() + earlier, reading.damaged.end(),
            [](const Damage& a, const Damage& b) { return a.line < b.line; });
}

}  // namespace gpufence::summary
