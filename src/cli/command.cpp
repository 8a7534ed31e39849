#include "cli/command.h"

#include <getopt.h>

#include "base/table.h"
#include "base/text.h"
#include "cli/spelling.h"

namespace gpufence::cli {
namespace {

constexpr Option kHelp{"help", 'h', nullptr, "show this help"};
constexpr int kFirstLongOnly = 256;

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.push_back(kHelp);
  return options;
}

Result<void> check_choice(const Option& option, std::string_view value) {
  if (option.value == nullptr) return {};
  const std::string_view choices = option.value;
  if (!has_text(choices, "|") || choices != lower(choices) || contains(split(choices, '|'), value)) return {};
  return fail("--{} takes {}, not '{}'", option.name, choices, value);
}

// `word` is the argument that getopt_long refused, or the one before a cluster of letters that it is still
// in.
Error unknown_option(const Command& command, const std::vector<Option>& options, std::string_view word) {
  if (optopt > 0 && optopt < kFirstLongOnly && !has_text(word, "--"))
    return fail("{} has no option -{}", command.name, static_cast<char>(optopt));
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const Option& entry : options) names.emplace_back(entry.name);
  const std::string_view name = after_prefix(word.substr(0, word.find('=')), "--").value_or("");
  if (contains(names, name)) return fail("--{} takes no value", name);
  Error error = fail("{} has no option {}", command.name, word);
  if (const auto meant = likely_meant(name, names)) error.hints.push_back(text("did you mean --{}?", *meant));
  return error;
}

Result<void> check_operands(const Command& command, const Arguments& arguments) {
  if (arguments.has(kHelp.name)) return {};
  if (command.operands == nullptr && !arguments.operands.empty()) {
    return fail("{} takes no argument, but was given '{}'", command.name, arguments.operands.front());
  }
  if (command.purpose == Purpose::launch && arguments.operands.empty()) {
    return fail("{} needs a command to start", command.name);
  }
  return {};
}

}  // namespace

std::vector<std::string> Arguments::values(std::string_view name) const {
  std::vector<std::string> found;
  for (const auto& [given, content] : options) {
    if (given == name) found.push_back(content);
  }
  return found;
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  std::vector<std::string> found = values(name);
  return found.empty() ? std::nullopt : std::optional(std::move(found.back()));
}

Result<Arguments> parse_arguments(const Command& command, int argc, char** argv) {
  const std::vector<Option> options = options_of(command);
  std::string letters = command.purpose == Purpose::launch ? "+:" : ":";
  std::vector<option> table;
  for (const Option& entry : options) {
    const int key = entry.letter != 0 ? entry.letter : kFirstLongOnly + static_cast<int>(table.size());
    table.push_back({entry.name, entry.value != nullptr ? required_argument : no_argument, nullptr, key});
    if (entry.letter != 0) letters += text("{}{}", entry.letter, entry.value != nullptr ? ":" : "");
  }
  table.push_back({});

  Arguments arguments;
  optind = 0;
  opterr = 0;
  for (int key = 0; (key = getopt_long(argc, argv, letters.c_str(), table.data(), nullptr)) != -1;) {
    if (key == ':') return fail("{} needs a value", argv[optind - 1]);
    const auto match =
        std::find_if(table.begin(), table.end(), [&](const option& o) { return o.val == key; });
    if (match == table.end()) return unknown_option(command, options, argv[optind - 1]);
    const Option& entry = options[match - table.begin()];
    const std::string value = entry.value != nullptr ? optarg : "";
    TRY(check_choice(entry, value));
    arguments.options.emplace_back(entry.name, value);
  }
  arguments.operands.assign(argv + optind, argv + argc);
  TRY(check_operands(command, arguments));
  return arguments;
}

std::string help_for(const Command& command) {
  std::vector<std::vector<std::string>> rows;
  for (const Option& entry : options_of(command)) {
    rows.push_back({text("{}--{} {}", entry.letter != 0 ? text("-{}, ", entry.letter) : "    ", entry.name,
                         entry.value != nullptr ? entry.value : ""),
                    entry.help});
  }
  const std::string_view details = command.details;
  return text("Usage: gpufence {} [OPTIONS]{}\n\n{}.\n\n{}\n{}\n{}", command.name,
              command.operands != nullptr ? text(" {}", command.operands) : "", command.summary,
              format_table(rows, "  "), details.substr(0, details.find_last_not_of('\n') + 1),
              command.examples.empty() ? "" : "\nExamples:\n" + table_of(command.examples));
}

std::string table_of(const std::vector<Example>& examples) {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(examples.size());
  for (const auto& [line, effect] : examples) rows.push_back({line, text("# {}", effect)});
  return format_table(rows, "  ");
}

}  // namespace gpufence::cli
