#include "schedulers/gridengine/cluster.h"

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "process/process.h"

namespace gpufence::gridengine {

bool runs_here(const Environment& environment) {
  // Debian's commands find the cluster without that variable.
  return (environment.has("SGE_ROOT") || exists("/var/lib/gridengine/default/common/act_qmaster")) &&
         any_process_is_named({"sge_execd"});
}

Result<std::string> ask_qconf(std::vector<std::string> arguments) {
  constexpr int kTimeLimitMs = 10'000;
  const Environment own = Environment::current();
  std::string folders = own.get("PATH").value_or("/usr/bin");
  if (const auto folder = own.get("SGE_BINARY_PATH")) folders += ":" + *folder;
  const std::optional<std::string> program = find_program("qconf", folders);
  if (!program) return fail("qconf is not in PATH");
  arguments.insert(arguments.begin(), *program);
  return output_of(arguments, kTimeLimitMs);
}

std::string Row::value() const {
  return join({words.begin() + 1, words.end()}, " ");
}

Table parse_table(std::string_view content, const std::string& file) {
  Table table;
  int number = 0;
  bool goes_on = false;
  for (std::string_view line : lines(content)) {
    ++number;
    line = trim(line.substr(0, line.find('#')));
    if (!goes_on) table.push_back({{file, number}});
    goes_on = line.ends_with('\\');
    for (const std::string_view word : words(line.substr(0, line.size() - (goes_on ? 1 : 0))))
      table.back().words.emplace_back(word);
  }
  std::erase_if(table, [](const Row& row) { return row.words.empty(); });
  return table;
}

const Row* find_setting(const Table& settings, std::string_view name) {
  const auto row = std::find_if(settings.rbegin(), settings.rend(),
                                [&](const Row& one) { return equals_ignoring_case(one.words[0], name); });
  return row == settings.rend() ? nullptr : &*row;
}

// The columns are name, shortcut, type, relop, requestable, consumable, default and urgency.
bool is_consumable(const Row& attribute) {
  return attribute.words.size() > 5 && !lower(attribute.words[5]).starts_with('n');
}

bool counts_gpus(const Table& attributes, const GpuResources& resources) {
  return std::any_of(attributes.begin(), attributes.end(),
                     [&](const Row& row) { return resources.has(row.words[0]) && is_consumable(row); });
}

}  // namespace gpufence::gridengine
