#include "status/watch.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include <array>
#include <csignal>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "process/environment.h"

namespace gpufence::status {
namespace {

// The alternate screen, with no cursor and no wrapping, and keys that arrive at once and unseen.
class FullScreen {
 public:
  FullScreen() : has_keys_(tcgetattr(STDIN_FILENO, &saved_) == 0) {
    termios raw = saved_;
    raw.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    static_cast<void>(write_all(STDOUT_FILENO, "\033[?1049h\033[?25l\033[?7l"));
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() {
    static_cast<void>(write_all(STDOUT_FILENO, "\033[?7h\033[?25h\033[?1049l"));
    if (has_keys_) tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_);
  }

  int keys() const { return has_keys_ ? STDIN_FILENO : -1; }

 private:
  termios saved_{};
  bool has_keys_;
};

// Line by line, since clearing the whole screen first would flicker.
Result<void> paint(const std::string& frame, const Screen& screen) {
  std::vector<std::string_view> rows = lines(frame);
  rows.resize(screen.rows);
  std::string output;
  for (size_t i = 0; i < rows.size(); ++i) output += text("\033[{};1H\033[K{}", i + 1, rows[i]);
  return write_all(STDOUT_FILENO, output);
}

// Has the signal take its usual course, which ends or stops this process.
void give_way_to(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &one, nullptr);
  sigprocmask(SIG_BLOCK, &one, nullptr);
}

}  // namespace

Screen screen_here() {
  if (isatty(STDOUT_FILENO) == 0) return {};
  const Environment environment = Environment::current();
  Screen screen{.has_bars = true};
  screen.has_colour = environment.get("NO_COLOR").value_or("").empty() && environment.get("TERM") != "dumb";
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0) return screen;
  if (size.ws_col > 0) screen.columns = size.ws_col;
  if (size.ws_row > 0) screen.rows = size.ws_row;
  return screen;
}

Result<void> watch(int interval_ms, const std::function<Result<void>()>& refresh,
                   const std::function<std::string(const Screen&)>& draw) {
  TRY(refresh());
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP}) sigaddset(&handled, number);
  const Fd signals(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals || sigprocmask(SIG_BLOCK, &handled, nullptr) != 0)
    return fail_errno("cannot watch for signals");

  std::optional<FullScreen> terminal(std::in_place);
  for (int64_t due = monotonic_ms() + interval_ms;;) {
    const Screen screen = screen_here();
    TRY(paint(draw(screen), screen));
    std::array<pollfd, 2> events{{{terminal->keys(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    poll(events.data(), events.size(), static_cast<int>(std::max<int64_t>(due - monotonic_ms(), 0)));
    char key = 0;
    if (events[0].revents != 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q')) return {};
    if (signalfd_siginfo signal{};
        read(signals.get(), &signal, sizeof signal) > 0 && signal.ssi_signo != SIGWINCH) {
      terminal.reset();
      give_way_to(static_cast<int>(signal.ssi_signo));
      terminal.emplace();
    }
    if (monotonic_ms() < due) continue;
    TRY(refresh());
    due = monotonic_ms() + interval_ms;
  }
}

}  // namespace gpufence::status
