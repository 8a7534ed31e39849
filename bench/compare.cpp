// Times whole commands, taking them in turn so that all meet the same noise, and prints a Markdown table.
//
//   compare [--runs N] [--pause MS] [--remove FILE] [--peer NAME]... ::: NAME[@UID] COMMAND... ::: ...
//
// Before each command it removes FILE and pauses. Users do not launch back to back, and launches that do
// share a wait in the kernel, so the pause is 100 ms by default. Each --peer adds a column with the ratio of
// medians to that command. A command that fails ends the run.
#include <grp.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <ctime>

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"

namespace gpufence {
namespace {

constexpr int kWarmUpRuns = 2;

struct Subject {
  std::string name;
  std::optional<uid_t> uid;
  std::vector<std::string> command;
  std::vector<double> milliseconds;
  std::vector<long> peak_kib;

  double quantile(double share) const {
    return milliseconds[static_cast<size_t>(share * static_cast<double>(milliseconds.size() - 1))];
  }
};

struct Settings {
  int runs = 200;
  unsigned pause_ms = 100;
  std::string stale_file;
  std::vector<std::string> peers;
  std::vector<Subject> subjects;
};

Result<Settings> parse(const std::vector<std::string>& words) {
  Settings settings;
  size_t i = 0;
  for (; i + 1 < words.size() && words[i] != ":::"; i += 2) {
    const auto number = parse_number<int>(words[i + 1]);
    if (words[i] == "--peer") {
      settings.peers.push_back(words[i + 1]);
    } else if (words[i] == "--remove") {
      settings.stale_file = words[i + 1];
    } else if (words[i] == "--runs" && number > 0) {
      settings.runs = *number;
    } else if (words[i] == "--pause" && number >= 0) {
      settings.pause_ms = *number;
    } else {
      return fail("cannot use '{} {}'", words[i], words[i + 1]);
    }
  }
  for (; i < words.size(); ++i) {
    if (words[i] == ":::" && i + 2 < words.size()) {
      const auto parts = split(words[++i], '@');
      settings.subjects.push_back(
          {std::string(parts[0]), parse_number<uid_t>(parts.size() > 1 ? parts[1] : "")});
    } else if (!settings.subjects.empty()) {
      settings.subjects.back().command.push_back(words[i]);
    }
  }
  if (settings.subjects.empty()) return fail("no command was given");
  return settings;
}

double now_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

Result<double> time_once(Subject& subject, const Fd& null) {
  const double start = now_ms();
  const pid_t child = fork();
  if (child == 0) {
    dup2(null.get(), STDOUT_FILENO);
    if (subject.uid && (setgroups(0, nullptr) != 0 || setgid(*subject.uid) != 0 || setuid(*subject.uid) != 0))
      _exit(1);
    _exit(execute(subject.command).exit_status);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0) return fail_errno("cannot run {}", subject.name);
  if (status != 0) return fail("{} failed (wait status {})", subject.name, status);
  subject.peak_kib.push_back(usage.ru_maxrss);
  return now_ms() - start;
}

Result<std::string> table_of(const Settings& settings) {
  std::string head = "| Command | Median, ms | 10th to 90th percentile | Peak resident, MiB |";
  std::string rule = "|---|---:|---:|---:|";
  std::vector<double> peer_medians;
  for (const std::string& peer : settings.peers) {
    const auto found = std::find_if(settings.subjects.begin(), settings.subjects.end(),
                                    [&](const Subject& subject) { return subject.name == peer; });
    if (found == settings.subjects.end()) return fail("no command is named '{}'", peer);
    peer_medians.push_back(found->quantile(0.5));
    head += text(" Ratio to {} |", peer);
    rule += "---:|";
  }
  std::string table = text("{}\n{}\n", head, rule);
  for (const Subject& subject : settings.subjects) {
    table += text("| {} | {:.2f} | {:.2f} to {:.2f} | {:.1f} |", subject.name, subject.quantile(0.5),
                  subject.quantile(0.1), subject.quantile(0.9),
                  static_cast<double>(subject.peak_kib[subject.peak_kib.size() / 2]) / 1024);
    for (const double median : peer_medians) table += text(" {:.2f} |", subject.quantile(0.5) / median);
    table += '\n';
  }
  return table;
}

Result<void> compare(const std::vector<std::string>& words) {
  Settings settings = TRY(parse(words));
  const Fd null = TRY(open_file("/dev/null", O_WRONLY));
  const size_t count = settings.subjects.size();
  std::vector<size_t> order(count);
  for (size_t i = 0; i < count; ++i) order[i] = i;
  unsigned seed = 1;
  for (int run = -kWarmUpRuns; run < settings.runs; ++run) {
    // Shuffled, because a command leaves work, such as a namespace to free, for whichever comes next.
    for (size_t i = 1; i < count; ++i) std::swap(order[i], order[rand_r(&seed) % (i + 1)]);
    for (const size_t i : order) {
      if (!settings.stale_file.empty()) unlink(settings.stale_file.c_str());
      if (settings.pause_ms > 0) usleep(settings.pause_ms * 1000);
      const double taken = TRY(time_once(settings.subjects[i], null));
      if (run >= 0) settings.subjects[i].milliseconds.push_back(taken);
    }
  }
  for (Subject& subject : settings.subjects) {
    std::sort(subject.milliseconds.begin(), subject.milliseconds.end());
    std::sort(subject.peak_kib.begin(), subject.peak_kib.end());
  }
  return write_all(STDOUT_FILENO, TRY(table_of(settings)));
}

}  // namespace
}  // namespace gpufence

int main(int argc, char** argv) {
  const auto done = gpufence::compare({argv + 1, argv + argc});
  if (done) return 0;
  static_cast<void>(gpufence::write_all(STDERR_FILENO, "compare: " + done.error().describe() + "\n"));
  return 1;
}
