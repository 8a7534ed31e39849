#include "doctor/doctor.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "doctor/ask_driver.h"
#include "doctor/collect.h"
#include "doctor/libraries.h"
#include "doctor/report.h"
#include "doctor/target.h"

namespace gpufence::doctor {
namespace {

constexpr int kReadLimitMs = 10'000;
// A scheduler's command may be asked, and has a limit of 30 s itself.
constexpr int kWholeLimitMs = 75'000 + kAllDriversLimitMs;

// A trial run, so that a stuck file system costs the report only its libraries.
bool libraries_can_be_read(pid_t pid) {
  const auto look = [&]() -> Result<std::string> {
    const Target target = TRY(Target::open(pid));
    TRY(target.become_owner());
    find_libraries(target.root(), target.parent_variables().value_or(target.process().environment), "");
    return std::string();
  };
  const Result<std::string> looked = ask_child(look, kReadLimitMs);
  return looked || looked.error().code != ETIMEDOUT;
}

}  // namespace

Result<void> require_answering_drivers() {
  const auto read = []() -> Result<std::string> {
    TRY(read_inventory());
    return read_file("/proc/driver/nvidia/version").value_or("");
  };
  Result<std::string> answer = ask_child(read, kReadLimitMs);
  if (answer) return {};
  if (answer.error().code != ETIMEDOUT) return answer.take_error().context("cannot read the node's GPUs");
  return fail("a GPU driver is stuck: its files in /proc or /sys gave no answer in {} s", kReadLimitMs / 1000)
      .hint("the administrator finds the cause with dmesg; as a rule the node needs a reboot");
}

Result<Json> examine_process(pid_t pid) {
  TRY(require_answering_drivers());
  const bool with_libraries = libraries_can_be_read(pid);
  const auto look = [&]() -> Result<std::string> {
    const Target target = TRY(Target::open(pid));
    Facts facts = TRY(collect_facts(target, with_libraries));
    if (!with_libraries)
      facts.unchecked.emplace_back("its libraries: a folder on their search path gives no answer");
    if (const std::vector<Runtime> runtimes = runtimes_to_ask(Case(facts)); !runtimes.empty())
      ask_drivers(target, runtimes, facts);
    return one_line(make_report(Case(std::move(facts))));
  };
  Result<std::string> answer = ask_child(look, kWholeLimitMs);
  if (!answer && answer.error().code == ETIMEDOUT) {
    return fail("process {} could not be examined in {} s", pid, kWholeLimitMs / 1000)
        .hint("its cgroup may be frozen, or it, its scheduler or a file system may be stuck");
  }
  Json report = TRY(parse_json(TRY(std::move(answer))));
  if (!report.is_object()) return fail("the report on process {} is damaged", pid);
  report["pid"] = pid;
  return report;
}

}  // namespace gpufence::doctor
