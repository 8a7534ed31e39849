#include "launch/multiplexers.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <map>

#include "base/files.h"
#include "base/installation.h"
#include "base/quote.h"
#include "base/text.h"
#include "launch/leases/mark.h"
#include "process/process.h"

namespace gpufence {
namespace {

using Words = std::vector<std::string>;
using Position = Words::const_iterator;
using Flags = std::map<char, std::string>;

constexpr std::array<std::string_view, 4> kPrefixes{"env", "nice", "nohup", "setsid"};
constexpr std::array<std::string_view, 6> kTmuxOpeners{"new",        "new-session", "neww",
                                                       "new-window", "splitw",      "split-window"};

// The program that a command ends up running.
Position program_in(const Words& command) {
  return std::find_if(command.begin(), command.end(), [](const std::string& word) {
    return !contains(kPrefixes, base_name(word)) && !word.starts_with('-') && !has_text(word, "=") &&
           !parse_number<int>(word);
  });
}

// Moves `at` past the flags, of which those in `valued` take a value.
Flags read_flags(Position& at, Position end, std::string_view valued) {
  Flags flags;
  while (at != end && at->starts_with('-')) {
    const std::string& word = *at++;
    if (word == "--") break;
    for (size_t i = 1; i < word.size(); ++i) {
      std::string& value = flags[word[i]];
      if (!has_text(valued, word.substr(i, 1))) continue;
      value = i + 1 < word.size() ? word.substr(i + 1) : at != end ? *at++ : "";
      break;
    }
  }
  return flags;
}

bool is_listening(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         (errno != ENOENT && errno != ECONNREFUSED);
}

bool starts_own_tmux_server(const Flags& flags, const Environment& environment) {
  if (flags.contains('S')) return !is_listening(flags.at('S'));
  if (!flags.contains('L') || flags.at('L') == "default") return false;
  const auto has_server = [&](const std::string& folder) {
    return is_listening(text("{}/tmux-{}/{}", folder, getuid(), flags.at('L')));
  };
  return !has_server(environment.get("TMUX_TMPDIR").value_or("/tmp")) && !has_server("/tmp");
}

// A window has the server's variables, so the command must carry those that say which GPUs are assigned.
// Another run's masks count within its fence, and would name other GPUs in the server.
Words assignment_in(const Environment& environment) {
  if (environment.has("GPUFENCE_GPUS")) return {};
  Words words;
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
        "ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY", "ZE_ENABLE_PCI_ID_DEVICE_ORDER"}) {
    if (const auto value = environment.get(name)) words.push_back(text("{}={}", name, *value));
  }
  if (!words.empty()) words.insert(words.begin(), "env");
  return words;
}

// This launch as it was typed, for another command.
Words launch_of(const Words& command, const Words& work) {
  Words line = command_of(getpid());
  const auto typed =
      std::count_if(command.begin(), command.end(), [](const auto& word) { return !word.empty(); });
  line.resize(std::max<size_t>(line.size() - std::min<size_t>(typed, line.size()), 1));
  // The server has a PATH of its own.
  line.front() = own_program().value_or(line.front());
  const Words assignment = assignment_in(Environment::current());
  line.insert(line.begin(), assignment.begin(), assignment.end());
  line.insert(line.end(), work.begin(), work.end());
  if (work.empty()) line.push_back(Environment::current().get("SHELL").value_or("sh"));
  return line;
}

Error refusal(std::string_view program) {
  return fail("{} runs its windows from a server that other work shares, so this run cannot fence them",
              program);
}

// `command` with the launch moved inside it, to stand before the words from `first` to `last`.
Error turned_inside_out(std::string_view program, const Words& command, Position first, Position last,
                        const Words& work) {
  Words line(command.begin(), first);
  for (std::string& word : launch_of(command, work)) line.push_back(std::move(word));
  line.insert(line.end(), last, command.end());
  return refusal(program).hint("put gpufence inside it: " + shell_line(line));
}

Error for_a_window(std::string_view program, const Words& command) {
  return refusal(program).hint(text("use {} without gpufence, and in its window run: {}", program,
                                    shell_line(launch_of(command, {}))));
}

Result<void> check_tmux(const Words& command, Position at) {
  const Flags flags = read_flags(at, command.end(), "cfLST");
  if (flags.contains('V') || starts_own_tmux_server(flags, Environment::current())) return {};
  if (at == command.end() || !contains(kTmuxOpeners, *at)) return for_a_window("tmux", command);
  const bool splits = at->starts_with("split");
  read_flags(++at, command.end(), splits ? "ceFlpt" : "ceFfnstXxy");
  const auto last = std::find(at, command.end(), ";");
  // tmux gives a single word to a shell, and runs several as they are.
  return turned_inside_out("tmux", command, at, last,
                           last - at == 1 ? Words{"sh", "-c", *at} : Words(at, last));
}

// Each session of screen has a server of its own.
Result<void> check_screen(const Words& command, Position at) {
  const Flags flags = read_flags(at, command.end(), "cehpsStT");
  const auto has_any = [&](std::string_view letters) {
    return std::any_of(letters.begin(), letters.end(), [&](char letter) { return flags.contains(letter); });
  };
  if (has_any("QrRxX")) return for_a_window("screen", command);
  if (has_any("mv") || !Environment::current().has("STY")) return {};
  return turned_inside_out("screen", command, at, command.end(), Words(at, command.end()));
}

}  // namespace

Result<void> require_no_shared_server(const Words& command) {
  const auto program = program_in(command);
  const std::string_view name = program == command.end() ? "" : base_name(*program);
  if (name == "tmux") return check_tmux(command, program + 1);
  if (name == "screen") return check_screen(command, program + 1);
  return {};
}

Result<void> require_no_borrowed_window(const Environment& environment) {
  struct Multiplexer {
    const char* name;
    const char* server_variable;  // SOCKET,PID,SESSION or PID.NAME
    char separator;
    size_t pid_field;
    const char* window_variable;
    const char* first_window;
    const char* new_server;
  };
  constexpr std::array kMultiplexers{
      Multiplexer{"tmux", "TMUX", ',', 1, "TMUX_PANE", "%0", "tmux -L NAME new"},
      Multiplexer{"screen", "STY", '.', 0, "WINDOW", "0", "screen -m"}};
  for (const Multiplexer& kind : kMultiplexers) {
    const std::string server = environment.get(kind.server_variable).value_or("");
    const auto fields = split(server, kind.separator);
    const pid_t pid =
        kind.pid_field < fields.size() ? parse_number<pid_t>(fields[kind.pid_field]).value_or(0) : 0;
    if (pid <= 0 || environment.get(kind.window_variable) == kind.first_window) continue;
    const std::optional<Mark> own = mark_of(0);
    const std::optional<Mark> servers = mark_of(pid);
    if (!own || !servers || own->innermost != servers->innermost) continue;
    return fail("this {} server was started inside a gpufence run, and can reach only that run's GPUs",
                kind.name)
        .hint(text("for GPUs of its own, start the work from a shell outside it: {} gpufence run COMMAND",
                   kind.new_server))
        .hint("to share that run's GPUs, name them with --gpu-ids");
  }
  return {};
}

}  // namespace gpufence
