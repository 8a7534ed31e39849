#include "launch/runs/journal.h"

#include <pwd.h>
#include <sys/stat.h>

#include <climits>

#include "base/descriptors.h"
#include "base/files.h"
#include "base/json.h"
#include "base/store.h"
#include "base/text.h"
#include "launch/leases/records.h"
#include "process/exit_watch.h"
#include "process/process.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr std::string_view kSupervisorPrefix = "gpurun-";
constexpr std::string_view kRecordSuffix = ".jsonl";

bool is_id(std::string_view word) {
  return word.size() == 8 && word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Under sudo or su, a variable can still name the first user's folder.
std::optional<std::string> own_folder_in(const char* variable) {
  const char* path = getenv(variable);
  if (path == nullptr || *path != '/') return std::nullopt;
  struct stat status {};
  const bool is_anothers =
      stat(path, &status) == 0 && status.st_uid != geteuid() && (geteuid() == 0 || access(path, W_OK) != 0);
  return is_anothers ? std::nullopt : std::optional<std::string>(path);
}

Result<std::string> state_home() {
  if (std::optional<std::string> named = own_folder_in("XDG_STATE_HOME")) return std::move(*named);
  if (const std::optional<std::string> home = own_folder_in("HOME")) return *home + "/.local/state";
  if (const passwd* user = getpwuid(geteuid())) return text("{}/.local/state", user->pw_dir);
  return fail("you have no home folder for the logs of detached runs").hint("name one in XDG_STATE_HOME");
}

// A default ACL or an odd umask must not open it to others, nor close it to its owner.
Result<Fd> open_for_appending(const std::string& path, int flags) {
  Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0600));
  if (!file || !lift_above_standard(file) || fchmod(file.get(), 0600) != 0)
    return fail_errno("cannot write {}", path);
  return file;
}

Result<void> append(const Fd& file, const std::string& path, std::string_view line) {
  if (Result<void> written = write_all(file.get(), line); !written)
    return written.take_error().context("cannot write " + path);
  return {};
}

}  // namespace

std::string submission_line(const RunRecord& run) {
  return one_line({{"schema", kSchema},
                   {"id", run.id},
                   {"name", run.name},
                   {"command", run.command},
                   {"folder", run.folder},
                   {"variables", run.variables},
                   {"supervisor", run.supervisor},
                   {"submitted_ms", run.submitted_ms}}) +
         "\n";
}

std::string exit_line(int status) {
  return one_line({{"exit_status", status}, {"exited_ms", epoch_ms()}}) + "\n";
}

Result<RunRecord> decode_run(std::string_view content) {
  Json record = Json::object();
  const std::vector<std::string_view> steps = lines(content);
  for (const std::string_view& line : steps) {
    const Json step = parse_json(line).value_or({});
    if (step.is_null() && (trim(line).empty() || (&line == &steps.back() && !content.ends_with('\n'))))
      continue;
    if (!step.is_object()) return fail("line {} is no JSON object", &line - steps.data() + 1);
    record.update(step);
  }
  if (number_at(record, "schema") != kSchema) return fail("its schema is not {}", kSchema);
  const auto small = [&](const char* key) {
    const int64_t number = integer_in(member(record, key)).value_or(-1);
    return number >= 0 && number <= INT_MAX ? std::optional(static_cast<int>(number)) : std::nullopt;
  };
  RunRecord run{.id = text_at(record, "id"),
                .name = text_at(record, "name"),
                .command = text_at(record, "command"),
                .folder = text_at(record, "folder"),
                .variables = text_at(record, "variables"),
                .supervisor = small("supervisor").value_or(0),
                .submitted_ms = number_at(record, "submitted_ms"),
                .has_started = is_true_at(record, "started"),
                .was_ended = is_true_at(record, "ended"),
                .exit_status = small("exit_status"),
                .exited_ms = number_at(record, "exited_ms")};
  if (!is_id(run.id)) return fail("it has no id");
  return run;
}

std::string supervisor_name(std::string_view id) {
  return text("{}{}", kSupervisorPrefix, id);
}

std::optional<std::string> id_in_supervisor_name(std::string_view name) {
  const std::string_view id = after_prefix(name, kSupervisorPrefix).value_or("");
  return is_id(id) ? std::optional<std::string>(id) : std::nullopt;
}

bool is_under_way(const RunRecord& run) {
  return !run.exit_status && !has_ended(run.supervisor) &&
         process_name(run.supervisor) == supervisor_name(run.id);
}

bool has_succeeded(const RunRecord& run) {
  return run.exit_status == 0 && !run.was_ended;
}

std::string state_text(const RunRecord& run) {
  if (is_under_way(run)) return run.has_started ? "is running" : "is waiting";
  if (run.was_ended) return run.has_started ? "was cancelled or reached a limit" : "was cancelled";
  if (!run.exit_status) return "was killed, or lost in a reboot";
  if (!run.has_started) return "did not start";
  return has_succeeded(run) ? "succeeded" : text("failed with exit status {}", *run.exit_status);
}

std::string describe_run(std::string_view id, std::string_view name) {
  return name.empty() ? text("run {}", id) : text("run {} ({})", id, name);
}

Result<Journal> Journal::of_caller() {
  std::string folder = text("{}/gpufence/{}", TRY(state_home()), host_name());
  struct stat status {};
  if (stat(folder.c_str(), &status) == 0 && status.st_uid != geteuid()) {
    return fail("{} belongs to another user", folder)
        .hint("detached runs keep their logs there; name a folder of your own in XDG_STATE_HOME");
  }
  return Journal(std::move(folder));
}

std::string Journal::log_path(std::string_view id) const {
  return text("{}/{}.log", folder_, id);
}

std::string Journal::record_path(std::string_view id) const {
  return text("{}/{}{}", folder_, id, kRecordSuffix);
}

std::string Journal::index_path(std::string_view name) const {
  return text("{}/names/{:016x}", folder_, stable_hash(name));
}

Result<RunRecord> Journal::read(const std::string& id) const {
  const auto read_once = [&]() -> Result<RunRecord> {
    Result<RunRecord> run = decode_run(TRY(read_file(record_path(id))));
    return run ? run : run.take_error().context(record_path(id) + " is damaged");
  };
  // One that has ended since the first reading would otherwise look killed.
  Result<RunRecord> run = read_once();
  return run && !run->exit_status && !is_under_way(*run) ? read_once() : run;
}

Result<Journal::Listing> Journal::list() const {
  Listing listing;
  const std::vector<std::string> names = TRY(names_in(folder_));
  for (const std::string& name : names) {
    const std::string id = name.substr(0, name.find('.'));
    if (!is_id(id) || name.substr(id.size()) != kRecordSuffix) continue;
    Result<RunRecord> run = read(id);
    run ? listing.runs.push_back(run.take()) : listing.damaged.push_back(run.take_error());
  }
  std::sort(listing.runs.begin(), listing.runs.end(),
            [](const RunRecord& a, const RunRecord& b) { return a.submitted_ms < b.submitted_ms; });
  return listing;
}

Result<std::vector<std::string>> Journal::resolve(const std::string& word) const {
  if (is_id(lower(word)) && exists(record_path(lower(word)))) return std::vector{lower(word)};
  Result<std::string> index = read_file(index_path(word));
  if (!index && index.error().code != ENOENT) return index.take_error();
  std::vector<std::string> found;
  for (const std::string_view id : words(index ? without_bom(*index) : "")) {
    if (is_id(id) && exists(record_path(id))) found.emplace_back(id);
  }
  if (!found.empty()) return found;
  return fail("you have no detached run '{}' on this machine", word)
      .hint("'gpufence logs' lists them")
      .with_code(ENOENT);
}

Result<Journal::Files> Journal::add(const RunRecord& run) const {
  if (!exists(folder_ + "/names")) TRY(make_directories(folder_ + "/names", 0700));
  Fd record = TRY(open_for_appending(record_path(run.id), O_EXCL));
  Result<Fd> log = [&]() -> Result<Fd> {
    TRY(append(record, record_path(run.id), submission_line(run)));
    if (!run.name.empty())
      TRY(append(TRY(open_for_appending(index_path(run.name), 0)), index_path(run.name), run.id + "\n"));
    return open_for_appending(log_path(run.id), 0);
  }();
  if (log) return Files{std::move(record), log.take()};
  unlink(record_path(run.id).c_str());
  return log.take_error();
}

void Journal::remove(std::string_view id) const {
  unlink(record_path(id).c_str());
  unlink(log_path(id).c_str());
}

}  // namespace gpufence
