#include "launch/runs/logout.h"

#include <map>

#include "base/files.h"
#include "base/text.h"
#include "base/users.h"

namespace gpufence {
namespace {

// Asking logind itself would cost each submission a program's start and a trip over D-Bus.
std::string logind_settings() {
  std::string main;
  std::map<std::string, std::string> drop_ins;
  for (const char* folder : {"/usr/lib/systemd", "/usr/local/lib/systemd", "/run/systemd", "/etc/systemd"}) {
    main = read_file(text("{}/logind.conf", folder)).value_or(main);
    for (const std::string& name : names_in(text("{}/logind.conf.d", folder)).value_or({})) {
      if (name.ends_with(".conf")) drop_ins[name] = text("{}/logind.conf.d/{}", folder, name);
    }
  }
  for (const auto& [name, path] : drop_ins) main += "\n" + read_file(path).value_or("");
  return main;
}

}  // namespace

bool logind_kills(std::string_view settings, std::string_view user) {
  // The default is chosen when systemd is built, and the file that it ships shows it in a comment.
  bool kills = field(settings, "#KillUserProcesses", '=') == "yes";
  std::map<std::string_view, std::vector<std::string_view>> lists;
  for (const std::string_view line : lines(settings)) {
    const auto [key, value] = cut(line, '=').value_or(std::pair("", ""));
    if (trim(key) == "KillUserProcesses") kills = contains(words("1 yes y true t on"), lower(trim(value)));
    std::vector<std::string_view>& list = lists[trim(key)];
    if (trim(value).empty()) list.clear();
    for (const std::string_view word : words(value)) list.push_back(word);
  }
  const std::vector<std::string_view>& spared = lists["KillExcludeUsers"];
  if (spared.empty() ? user == "root" : contains(spared, user)) return false;
  return lists["KillOnlyUsers"].empty() ? kills : contains(lists["KillOnlyUsers"], user);
}

std::optional<Error> danger_at_logout(const Process& process) {
  const std::string paths = join(process.cgroups.all, "\n");
  const bool is_in_session = has_text(paths, ".slice/session-");
  if (!is_in_session && !has_text(paths, text("/user@{}.service/", process.uid))) return std::nullopt;
  const std::string user = user_name(process.uid);
  if (is_in_session && logind_kills(logind_settings(), user)) {
    return fail("this run will not survive your logout, because logind has KillUserProcesses on")
        .hint("run 'loginctl enable-linger' once, and put 'systemd-run --user --scope' before gpufence");
  }
  if (is_in_session || exists("/var/lib/systemd/linger/" + user)) return std::nullopt;
  return fail("this run will not survive your last logout, because it is under your 'systemd --user'")
      .hint("to keep it, run 'loginctl enable-linger' once");
}

}  // namespace gpufence
