#include "cli/command.h"

#include <getopt.h>

#include "base/table.h"
#include "base/text.h"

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
    if (match == table.end()) {
      const bool is_letter = optopt > 0 && optopt < kFirstLongOnly && !has_text(argv[optind - 1], "--");
      return fail("{} has no option {}", command.name,
                  is_letter ? text("-{}", static_cast<char>(optopt)) : argv[optind - 1]);
    }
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
  return text("Usage: gpufence {} [OPTIONS]{}\n\n{}.\n\n{}\n{}\n", command.name,
              command.operands != nullptr ? text(" {}", command.operands) : "", command.summary,
              format_table(rows, "  "), command.details);
}

}  // namespace gpufence::cli
