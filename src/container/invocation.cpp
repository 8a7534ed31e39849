#include "container/invocation.h"

#include <array>

#include "base/files.h"
#include "base/text.h"

namespace gpufence::container {
namespace {

struct Known {
  std::string name;
  bool takes_value = false;
  bool is_global = false;
};

// `key` is a long name or a letter.
std::optional<Known> look_up(const Grammar& grammar, std::string_view key, bool is_letter) {
  for (const bool takes_value : {false, true}) {
    for (const std::string_view entry : words(takes_value ? grammar.valued : grammar.switches)) {
      const auto [letter, name] = cut(entry, ':').value_or(std::pair{std::string_view(), entry});
      if (key == (is_letter ? letter : name)) return Known{std::string(name), takes_value};
    }
  }
  return std::nullopt;
}

// Reads options as Go's pflag does, which all of the runtimes but enroot use.
class Reader {
 public:
  Reader(const Syntax& syntax, const Words& command) : syntax_(syntax), command_(command) {}

  bool at_end() const { return next_ >= command_.size(); }
  const std::string& take() { return command_[next_++]; }
  Words taken() const { return {command_.begin(), command_.begin() + static_cast<long>(next_)}; }
  Words left() const { return {command_.begin() + static_cast<long>(next_), command_.end()}; }

  // Up to the first word that is no option, or to "--".
  Result<void> read_flags(std::vector<Flag>& flags, bool after_subcommand) {
    after_subcommand_ = after_subcommand;
    while (!at_end() && command_[next_].size() > 1 && command_[next_][0] == '-' && command_[next_] != "--") {
      const std::string& word = take();
      TRY(word[1] == '-' ? read_long(word, flags) : read_letters(word, flags));
    }
    return {};
  }

 private:
  std::optional<Known> known(std::string_view key, bool is_letter) const {
    std::optional<Known> found = after_subcommand_ ? look_up(syntax_.start, key, is_letter) : std::nullopt;
    if (found) return found;
    found = look_up(syntax_.global, key, is_letter);
    if (found) found->is_global = true;
    return found;
  }

  Error unknown(std::string_view option) const {
    return fail("gpufence does not know {}'s option {}, so it cannot tell which word is the image",
                base_name(command_[0]), option)
        .hint("write it in the long form with '=', as --name=VALUE, or for a switch --name=true");
  }

  Result<void> take_value(Flag& flag) {
    if (at_end()) return fail("{}'s option {} needs a value", base_name(command_[0]), flag.words[0]);
    flag.value = flag.words.emplace_back(take());
    return {};
  }

  Result<void> read_long(const std::string& word, std::vector<Flag>& flags) {
    const std::string_view body = std::string_view(word).substr(2);
    const auto parts = cut(body, '=');
    const std::string name(parts ? parts->first : body);
    const std::optional<Known> option = known(name, false);
    if (!option && !parts) return unknown(word);
    Flag flag{name, std::string(parts ? parts->second : ""), {word}, option && option->is_global};
    if (!parts && option && option->takes_value) TRY(take_value(flag));
    flags.push_back(std::move(flag));
    return {};
  }

  Result<void> read_letters(const std::string& word, std::vector<Flag>& flags) {
    for (size_t i = 1; i < word.size(); ++i) {
      const std::string letter = word.substr(i, 1);
      const std::string tail = word.substr(i + 1);
      const std::optional<Known> option = known(letter, true);
      if (!option) return unknown("-" + letter);
      Flag flag{option->name, "", {"-" + letter}, option->is_global};
      const bool ends_word = option->takes_value || tail.starts_with('=');
      if (ends_word && tail.empty()) TRY(take_value(flag));
      if (ends_word && !tail.empty()) {
        flag.value = after_prefix(tail, "=").value_or(tail);
        flag.words[0] += tail;
      }
      flags.push_back(std::move(flag));
      if (ends_word) break;
    }
    return {};
  }

  const Syntax& syntax_;
  const Words& command_;
  size_t next_ = 1;
  bool after_subcommand_ = false;
};

// Whether `word` is the first half of a subcommand that matters.
bool is_group(const Syntax& syntax, const std::string& word) {
  return has_text(text(",{},{}", syntax.starting, syntax.refused), text(",{} ", word));
}

}  // namespace

bool means_off(std::string_view value) {
  constexpr std::array<std::string_view, 3> kOff{"0", "f", "false"};
  return contains(kOff, lower(value));
}

const Flag* Invocation::find(std::string_view name) const {
  const Flag* last = nullptr;
  for (const std::vector<Flag>* list : {&leading, &flags}) {
    for (const Flag& flag : *list) last = flag.name == name ? &flag : last;
  }
  return last;
}

std::string Invocation::value(std::string_view name, const std::string& otherwise) const {
  const Flag* flag = find(name);
  return flag != nullptr ? flag->value : otherwise;
}

bool Invocation::is_on(std::string_view name) const {
  const Flag* flag = find(name);
  return flag != nullptr && !means_off(flag->value);
}

const Flag* Invocation::find_any(std::string_view names) const {
  for (const std::string_view name : words(names)) {
    if (const Flag* flag = find(name)) return flag;
  }
  return nullptr;
}

Words Invocation::client() const {
  Words command{head.front()};
  for (const std::vector<Flag>* list : {&leading, &flags}) {
    for (const Flag& flag : *list) append(command, flag.is_global ? flag.words : Words());
  }
  return command;
}

Words Invocation::with(const Words& added) const {
  Words command = head;
  append(command, added);
  for (const Flag& flag : flags) append(command, flag.words);
  append(command, rest);
  return command;
}

Result<Invocation> parse_invocation(const Syntax& syntax, const Words& command) {
  Invocation invocation;
  Reader reader(syntax, command);
  do {
    TRY(reader.read_flags(invocation.leading, false));
    if (reader.at_end()) break;
    invocation.subcommand += (invocation.subcommand.empty() ? "" : " ") + reader.take();
  } while (is_group(syntax, invocation.subcommand));
  invocation.head = reader.taken();

  const auto is_among = [&](std::string_view list) {
    return contains(split(list, ','), invocation.subcommand);
  };
  if (is_among(syntax.refused)) {
    const std::string_view program = base_name(command[0]);
    return fail("gpufence cannot choose the GPUs of what '{} {}' starts", program, invocation.subcommand)
        .hint(text("start the container with '{} {}'", program, split(syntax.starting, ',').front()));
  }
  const bool may_start = is_among(syntax.starting);
  if (may_start) TRY(reader.read_flags(invocation.flags, true));
  invocation.rest = reader.left();
  invocation.starts = may_start && !invocation.rest.empty() && !invocation.is_on("help");
  return invocation;
}

}  // namespace gpufence::container
