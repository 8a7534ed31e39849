// What lint needs to check one program's configuration: which files it has, and the rules about them.
#pragma once

#include <map>
#include <set>
#include <span>
#include <tuple>

#include "base/finding.h"
#include "formats/source.h"

namespace gpufence::lint {

// One kind of file. Lists are separated by spaces, in order of preference.
struct KnownFile {
  std::string_view names;                // looked for in a folder; "a/b" also means b in a folder called a
  std::string_view patterns;             // for the last folder and the name of a file that the user names
  std::string_view usual;                // its paths on this node
  std::optional<std::string> (*find)();  // where it takes more than `usual` to find it on this node
  bool shares_a_folder = false;          // with the program's other files of which this is true
};

// The files of one node, or of one copy of a node's configuration.
struct SiteFiles {
  std::map<const KnownFile*, std::string> paths;
  std::string copy_folder;  // as for Sources

  // Empty where there is no such file.
  std::string operator[](const KnownFile& kind) const;
};

// Takes one rule's findings, and keeps the first for each place and severity.
class Report {
 public:
  explicit Report(const char* id) : id_(id) {}

  void add(Severity severity, const Place& place, std::string message, std::string fix);
  // For a fence of the scheduler's that is off: only a note where gpufence's adapter sets one instead.
  void add_unless_fenced(bool has_adapter, const Place& place, const std::string& message, std::string fix);
  std::vector<Finding> take() { return std::move(findings_); }

 private:
  const char* id_;
  std::vector<Finding> findings_;
  std::set<std::tuple<int, Severity, std::string>> seen_;
};

// A function of what was read from the files. docs/reference/lint.md describes each.
template <typename Facts>
struct Rule {
  const char* id;
  void (*check)(const Facts&, Report&);
};
template <typename Facts>
Rule(const char*, void (*)(const Facts&, Report&)) -> Rule<Facts>;

// Keeps `findings` in the order of file and line. At one place, those that were there first stay first.
void merge_findings(std::vector<Finding>& findings, std::vector<Finding> more);

// What a linter reads through, and reports to.
struct Inspection {
  Sources sources;
  std::vector<Fault> faults;
  std::vector<Finding> findings;
  std::vector<std::string> other_files;  // that were read, but not through `sources`

  // True where there is no fault.
  bool keep(const std::optional<Fault>& fault);
  // For the files read so far, where their program takes the mark for text and stops there.
  void refuse_byte_order_marks();

  template <typename Facts, typename Rules>
  void apply(const Rules& rules, const Facts& facts) {
    for (const Rule<Facts>& rule : rules) {
      Report report(rule.id);
      rule.check(facts, report);
      merge_findings(findings, report.take());
    }
  }
};

struct Linter {
  std::span<const KnownFile* const> files;  // where a name fits the patterns of two, the later wins
  std::string_view subfolders;              // of a folder that the user names, in which to look as well
  std::string_view file_names;              // for an error's hint, separated by spaces
  std::string_view in_help;                 // what is read on this node, in words
  // Amends what the names have found in a folder that the user named. May be null.
  void (*look_further)(const std::string& folder, SiteFiles&);
  // Reads those of its files that the site has, and applies its rules.
  void (*check)(const SiteFiles&, Inspection&);
};

struct Outcome {
  std::vector<Finding> findings;   // by file and line
  std::vector<std::string> files;  // that were read
};
// The linter's findings, with one for each file that it could not read in whole.
Outcome inspect(const Linter& linter, const SiteFiles& site);

// `path` without links, or as it is where it leads nowhere.
std::string real_path(const std::string& path);

}  // namespace gpufence::lint
