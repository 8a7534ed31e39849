// A container runtime's command line, taken apart as far as the image's name. No I/O.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpufence::container {

using Words = std::vector<std::string>;

// Long names with spaces between them; "d:detach" gives one a letter.
struct Grammar {
  std::string_view switches;
  std::string_view valued;
};

// Subcommands have commas between them: "run,container run".
struct Syntax {
  Grammar global;  // before the subcommand, or after it
  Grammar start;   // between a starting subcommand and the image
  std::string_view starting;
  std::string_view refused;  // these too start containers, but not from a command line that can be rewritten
};

struct Flag {
  std::string name;  // the long one
  std::string value;
  Words words;  // to write it again; "-it" has become "-i" and "-t"
  bool is_global = false;
};

struct Invocation {
  Words head;                 // the program and the subcommand, with whatever stood before that
  std::string subcommand;     // such as "instance start"
  std::vector<Flag> leading;  // the options in `head`
  std::vector<Flag> flags;    // those after it
  Words rest;                 // the image and its command, which are never looked into
  bool starts = false;        // otherwise the command line is to run as it is

  // The last of that name, wherever it stood.
  const Flag* find(std::string_view name) const;
  std::string value(std::string_view name, const std::string& otherwise = "") const;
  // For a switch: given, and not as "--name=false".
  bool is_on(std::string_view name) const;
  // The first option that has one of these names, which have spaces between them.
  const Flag* find_any(std::string_view names) const;
  // The program and its global options, to which another subcommand can be added.
  Words client() const;
  // The whole command line, with `added` before the user's options, so that theirs win.
  Words with(const Words& added) const;
};

// Whether the runtimes take this value of a switch for "off".
bool means_off(std::string_view value);

// `command` starts with the program. An option that `syntax` lacks is an error unless it has "=", because
// there is then no telling whether the next word is its value or the image.
Result<Invocation> parse_invocation(const Syntax& syntax, const Words& command);

inline void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

}  // namespace gpufence::container
