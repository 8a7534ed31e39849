#include "schedulers/gridengine/active_job.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

namespace gpufence::gridengine {

Result<ActiveJob> ActiveJob::read(const std::string& folder) {
  constexpr std::string_view kActive = "/active_jobs/";
  const size_t at = folder.rfind(kActive);
  const auto parts =
      split(at == std::string::npos ? "" : std::string_view(folder).substr(at + kActive.size()), '/');
  const auto numbers = cut(parts.front(), '.');
  const auto job = numbers ? parse_number<uint32_t>(numbers->first) : std::nullopt;
  const auto task = numbers ? parse_number<uint32_t>(numbers->second) : std::nullopt;
  if (!job || !task) return fail("{} is not the folder of a Grid Engine job", folder);

  ActiveJob active;
  active.folder_ = folder;
  active.spool_ = folder.substr(0, at);
  active.settings_ = TRY(read_file(folder + "/config"));
  active.variables_ = TRY(read_file(folder + "/environment"));
  const auto entries = split(active.variables_, '\n');
  active.environment_ = Environment({entries.begin(), entries.end()});
  active.seat_ = {.job = *job,
                  .task = *task,
                  .host = active.setting("host"),
                  .slots_here = parse_number<uint32_t>(active.setting("host_slots")).value_or(1),
                  .is_parallel_task = parts.size() > 1};
  return active;
}

std::string ActiveJob::id() const {
  return setting("ja_task_id") == "0" ? std::to_string(seat_.job) : text("{}.{}", seat_.job, seat_.task);
}

// To the shepherd, the last line with a name counts.
std::string ActiveJob::setting(std::string_view name) const {
  std::string_view value;
  for (const std::string_view line : split(settings_, '\n')) {
    if (const auto pair = cut(line, '='); pair && pair->first == name) value = pair->second;
  }
  return std::string(value);
}

Result<void> ActiveJob::change_settings(const std::vector<VariableChange>& changes) const {
  return rewrite("config", settings_, changes);
}

Result<void> ActiveJob::change_variables(const std::vector<VariableChange>& changes) const {
  return rewrite("environment", variables_, changes);
}

Result<void> ActiveJob::rewrite(const std::string& name, std::string_view content,
                                const std::vector<VariableChange>& changes) const {
  std::string changed;
  for (const std::string_view line : split(content, '\n')) {
    const std::string_view key = line.substr(0, line.find('='));
    const auto is_about = [&](const VariableChange& change) { return key == change.name; };
    if (!line.empty() && std::none_of(changes.begin(), changes.end(), is_about)) changed.append(line) += '\n';
  }
  for (const auto& [key, value] : changes) {
    if (value && has_text(*value, "\n")) return fail("the value for {} has more than one line", key);
    if (value) changed += text("{}={}\n", key, *value);
  }
  const Fd folder = TRY(open_directory(folder_));
  struct stat status {};
  if (fstatat(folder.get(), name.c_str(), &status, 0) != 0)
    return fail_errno("cannot examine {}/{}", folder_, name);
  return replace_file(folder.get(), name, changed, status.st_mode & ACCESSPERMS);
}

}  // namespace gpufence::gridengine
