// generate-manual VERSION TEMPLATES SHARE: writes the man pages and the completions. Not installed.
// In a template, @COMMANDS@ stands for what is made from the commands' tables.
#include <cctype>

#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"
#include "cli/command.h"

namespace gpufence::cli {

#define ENTRY(name) const Command& name##_command();
#include "cli/commands.inc"
#undef ENTRY

namespace {

std::vector<Command> commands() {
  std::vector<Command> all{
#define ENTRY(name) name##_command(),
#include "cli/commands.inc"
#undef ENTRY
  };
  for (Command& command : all) command.options.push_back({"help", 'h', nullptr, "show a summary"});
  return all;
}

std::string replaced(std::string input, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = input.find(from, at)) != std::string::npos; at += to.size())
    input.replace(at, from.size(), to);
  return input;
}

std::string_view or_empty(const char* input) {
  return input != nullptr ? input : "";
}

// The literal words of a placeholder: "all" of "N|all", and none of "DURATION".
std::string choices_in(const char* placeholder) {
  std::vector<std::string> literal;
  for (const std::string_view word : split(or_empty(placeholder), '|')) {
    if (word == lower(word)) literal.emplace_back(word);
  }
  return join(literal, " ");
}

enum class Offer { choices, files, pids, users, gpus, runs, command };

// How each shell makes an offer, by Offer from `files` on. The templates define what is ours.
struct Source {
  const char *bash, *zsh, *fish;
};
constexpr Source kSources[] = {{":files", "_files", ""},
                               {":pids", "_pids", "(__fish_complete_pids)"},
                               {":users", "_users", "(__fish_complete_users)"},
                               {":gpus", "_gpufence_offer gpus", "(__gpufence_offer gpus)"},
                               {":runs", "_gpufence_offer runs", "(__gpufence_offer runs)"},
                               {":command", "", ""}};

const Source& source_of(Offer offer) {
  return kSources[static_cast<size_t>(offer) - 1];
}

Offer offer_for(const char* placeholder) {
  const std::string_view name = or_empty(placeholder);
  if (has_text(name, "FILE") || has_text(name, "PATH")) return Offer::files;
  if (has_text(name, "RUN")) return Offer::runs;
  if (has_text(name, "IDS")) return Offer::gpus;
  if (name == "USER") return Offer::users;
  return name == "PID" ? Offer::pids : Offer::choices;
}

Offer operands_of(const Command& command) {
  return command.purpose == Purpose::launch ? Offer::command : offer_for(command.operands);
}

std::vector<std::string> spellings(const Option& option) {
  std::vector<std::string> names{text("--{}", option.name)};
  if (option.letter != 0) names.insert(names.begin(), text("-{}", option.letter));
  return names;
}

// For use inside a line.
std::string roff(std::string_view input) {
  std::string escaped = replaced(replaced(std::string(input), "\\", "\\e"), "-", "\\-");
  escaped = replaced(replaced(escaped, "'", "\\(aq"), "`", "\\(ga");
  return escaped.starts_with('.') ? "\\&" + escaped : escaped;
}

// Indented lines are kept as they stand, and a blank line ends a paragraph.
std::string roff_paragraphs(std::string_view details) {
  std::string page;
  for (const std::string_view line : lines(details)) {
    if (line.empty()) {
      page += ".PP\n";
    } else {
      page += line.starts_with(' ') ? text(".nf\n{}\n.fi\n", roff(line)) : roff(line) + "\n";
    }
  }
  return replaced(page, ".fi\n.nf\n", "");
}

std::string sentence(std::string words) {
  words[0] = static_cast<char>(toupper(words[0]));
  return roff(words) + (words.ends_with('?') ? "" : ".");
}

std::string command_page(const Command& command, std::string_view version) {
  std::string page = text(
      ".TH gpufence\\-{0} 1 \"\" \"gpufence {1}\"\n.nh\n.ad l\n.SH NAME\ngpufence\\-{0} \\- {2}\n"
      ".SH SYNOPSIS\n.B gpufence {0}\n[OPTIONS] {3}\n.SH DESCRIPTION\n{4}\n.PP\n{5}.SH OPTIONS\n",
      command.name, version, roff(command.summary), replaced(roff(or_empty(command.operands)), "|", "|\\:"),
      sentence(command.summary), roff_paragraphs(command.details));
  for (const Option& option : command.options) {
    page += text(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(spellings(option), ", ")),
                 roff(or_empty(option.value)), sentence(option.help));
  }
  if (!command.examples.empty()) page += ".SH EXAMPLES\n";
  for (const auto& [line, effect] : command.examples)
    page += text(".TP\n\\fB{}\\fR\n{}\n", roff(line), sentence(effect));
  return page + ".SH SEE ALSO\n.BR gpufence (1)\n";
}

std::string man_entry(const Command& command) {
  return text(".TP\n.BR gpufence\\-{} (1)\n{}\n", command.name, sentence(command.summary));
}

std::string bash_offer(Offer offer, const char* placeholder) {
  return offer == Offer::choices ? shell_word(choices_in(placeholder)) : source_of(offer).bash;
}

std::string bash_entry(const Command& command) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const Option& option : command.options) {
    names.push_back(spellings(option).back());
    if (option.value == nullptr) continue;
    for (const std::string& name : spellings(option))
      values.push_back(text("[{}]={}", name, bash_offer(offer_for(option.value), option.value)));
  }
  return text("  commands+=({0})\n  [[ $1 != {0} ]] || options='{1}' operands={2} values=({3})\n",
              command.name, join(names, " "), bash_offer(operands_of(command), command.operands),
              join(values, " "));
}

std::string zsh_action(Offer offer, const char* placeholder) {
  if (offer != Offer::choices) return text("{{{}}}", source_of(offer).zsh);
  const std::string choices = choices_in(placeholder);
  return choices.empty() ? " " : text("({})", choices);
}

std::string zsh_entry(const Command& command) {
  std::vector<std::string> specs;
  for (const Option& option : command.options) {
    const std::string help = replaced(replaced(option.help, "[", "\\["), "]", "\\]");
    for (const std::string& name : spellings(option)) {
      specs.push_back(option.value == nullptr
                          ? text("{}[{}]", name, help)
                          : text("*{}{}[{}]:{}:{}", name, name.starts_with("--") ? "=" : "+", help,
                                 option.value, zsh_action(offer_for(option.value), option.value)));
    }
  }
  if (const Offer offer = operands_of(command); offer == Offer::command) {
    specs.insert(specs.end(), {"(-):command: _command_names -e", "*::argument:_normal"});
  } else if (command.operands != nullptr) {
    specs.push_back(text("{}:argument:{}", has_text(command.operands, "...") ? "*" : "",
                         zsh_action(offer, command.operands)));
  }
  return text("subcommands+=({})\n[[ $words[2] != {} ]] || specs=({})\n",
              shell_word(text("{}:{}", command.name, command.summary)), command.name, shell_line(specs));
}

std::string fish_word(std::string_view input) {
  return shell_word(input, Shell::fish);
}

std::string fish_offer(Offer offer, const char* placeholder) {
  if (offer == Offer::files) return "-F";
  return "-f -a " + fish_word(offer == Offer::choices ? choices_in(placeholder) : source_of(offer).fish);
}

std::string fish_entry(const Command& command) {
  std::string entry =
      text("complete -c gpufence -n '__gpufence_in help; or __fish_is_first_arg' -a {} -d {}\n", command.name,
           fish_word(command.summary));
  const std::string start = text("complete -c gpufence -n '__gpufence_in {}'", command.name);
  for (const Option& option : command.options) {
    entry += text("{} -l {}{} -d {}", start, option.name,
                  option.letter != 0 ? text(" -s {}", option.letter) : "", fish_word(option.help));
    entry += option.value == nullptr
                 ? "\n"
                 : text(" -r {}\nset -a __gpufence_take_value {}\n",
                        fish_offer(offer_for(option.value), option.value), join(spellings(option), " "));
  }
  if (command.purpose == Purpose::launch)
    return entry + text("set -a __gpufence_launchers {}\n", command.name);
  return entry + text("{} {}\n", start, fish_offer(operands_of(command), command.operands));
}

struct Output {
  const char* from;
  const char* to;
  std::string (*entry)(const Command&);
};

constexpr Output kOutputs[] = {
    {"gpufence.1", "man/man1/gpufence.1", man_entry},
    {"gpufence-sim.1", "man/man1/gpufence-sim.1", man_entry},
    {"gpufence-config.5", "man/man5/gpufence-config.5", man_entry},
    {"bash", "bash-completion/completions/gpufence", bash_entry},
    {"zsh", "zsh/site-functions/_gpufence", zsh_entry},
    {"fish", "fish/vendor_completions.d/gpufence.fish", fish_entry},
};

Result<void> generate(const std::vector<std::string>& arguments) {
  if (arguments.size() != 3) return fail("usage: generate-manual VERSION TEMPLATES SHARE");
  const std::string& version = arguments[0];
  const auto write = [&](const std::string& name, std::string_view content) -> Result<void> {
    const std::string path = text("{}/{}", arguments[2], name);
    const std::string folder(parent_path(path));
    TRY(make_directories(folder, 0755));
    return replace_file(TRY(open_directory(folder)).get(), std::string(base_name(path)), content, 0644);
  };
  for (const Output& output : kOutputs) {
    std::string entries;
    for (const Command& command : commands()) entries += output.entry(command);
    const std::string pattern = TRY(read_file(text("{}/{}", arguments[1], output.from)));
    TRY(write(output.to, replaced(replaced(pattern, "@VERSION@", version), "@COMMANDS@\n", entries)));
  }
  for (const Command& command : commands()) {
    TRY(write(text("man/man1/gpufence-{}.1", command.name), command_page(command, version)));
  }
  return {};
}

}  // namespace
}  // namespace gpufence::cli

int main(int argc, char** argv) {
  const auto done = gpufence::cli::generate({argv + 1, argv + argc});
  if (!done) static_cast<void>(gpufence::write_all(STDERR_FILENO, done.error().describe() + "\n"));
  return done ? 0 : 1;
}
