#include "monitor/accounts.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/users.h"
#include "monitor/publish.h"

namespace gpufence::monitor {
namespace {

constexpr const char* kSubuid = "/etc/subuid";
// More would not fit the file that the guard is made from.
constexpr size_t kMostPasses = 8000;

std::string version_of(const char* path) {
  struct stat file {};
  if (stat(path, &file) != 0) return "";
  return text("{}.{}.{}", file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

// With no connector to ask, as where nvidia-drm sets no mode, the firmware's choice of display counts.
bool drives_a_display(const Gpu& gpu) {
  bool has_connector = false;
  for (const std::string& card : names_in(gpu.sysfs + "/drm").value_or({})) {
    const std::string folder = text("{}/drm/{}", gpu.sysfs, card);
    for (const std::string& name : names_in(folder).value_or({})) {
      if (!name.starts_with(card + "-")) continue;
      has_connector = true;
      if (trim(read_file(text("{}/{}/status", folder, name)).value_or("")) == "connected") return true;
    }
  }
  return !has_connector && trim(read_file(gpu.sysfs + "/boot_vga").value_or("")) == "1";
}

}  // namespace

Pass system_accounts(std::string_view login_defs) {
  uint64_t first_user = 1000;
  for (const std::string_view line : lines(login_defs)) {
    const auto parts = words(line);
    if (parts.size() < 2 || parts[0] != "UID_MIN") continue;
    // As useradd reads it: perhaps in quotes, and perhaps octal or hexadecimal.
    const std::string value(parts[1].substr(parts[1].starts_with('"') ? 1 : 0));
    const uint64_t number = strtoull(value.c_str(), nullptr, 0);
    if (number > 0 && number < UINT32_MAX) first_user = number;
  }
  return {Pass::Kind::users, "", 0, first_user - 1};
}

std::vector<Pass> named_accounts(const std::vector<std::string>& exempt, std::string_view subuid,
                                 const UserLookUp& look_up) {
  std::vector<Pass> passes;
  for (const std::string& name : exempt) {
    if (const std::optional<uid_t> uid = look_up(name)) passes.push_back({Pass::Kind::users, "", *uid, *uid});
  }
  for (const std::string_view line : lines(subuid)) {
    const auto parts = split(trim(line), ':');
    if (parts.size() != 3 || parts[0].starts_with('#')) continue;
    const uint64_t first = parse_number<uint32_t>(parts[1]).value_or(0);
    const uint64_t count = parse_number<uint32_t>(parts[2]).value_or(0);
    if (first == 0 || count == 0 || first + count > UINT32_MAX) continue;
    if (const std::optional<uid_t> uid = look_up(std::string(parts[0])))
      passes.push_back({Pass::Kind::subordinates, "", first, first + count - 1, *uid});
  }
  return passes;
}

std::vector<Pass> account_passes(const std::vector<std::string>& exempt, Json& memo) {
  constexpr int kTimeLimitMs = 2000;
  // A directory server that was away, as it is early in a boot, may know a name a little later.
  constexpr int64_t kLastsMs = 600'000, kRetryMs = 60'000;
  const auto ask = [&]() -> Result<std::string> {
    bool knows_all = true;
    std::vector<Pass> found =
        named_accounts(exempt, read_file(kSubuid).value_or(""), [&](const std::string& name) {
          const std::optional<uid_t> uid = uid_of(name);
          if (!uid && contains(exempt, name))
            log_line(LOG_WARNING, text("guard_exempt_users: there is no user '{}'", name));
          knows_all = knows_all && uid;
          return uid;
        });
    if (found.size() > kMostPasses) {
      log_line(LOG_WARNING, text("the guard counts only the first {} ranges of {}", kMostPasses, kSubuid));
      found.resize(kMostPasses);
    }
    return one_line({{"passes", encode_passes(found)}, {"knows_all", knows_all}});
  };
  const std::string inputs =
      text("{} {} {}", version_of("/etc/passwd"), version_of(kSubuid), join(exempt, ":"));
  if (text_at(memo, "inputs") != inputs || number_at(memo, "until") <= monotonic_ms()) {
    const Result<std::string> answer = ask_child(ask, kTimeLimitMs);
    if (!answer) log_error("the user database", answer.error());
    const Json found = answer ? parse_json(*answer).value_or({}) : Json();
    memo = {{"inputs", inputs},
            {"until", monotonic_ms() + (is_true_at(found, "knows_all") ? kLastsMs : kRetryMs)},
            {"passes", member(answer ? found : memo, "passes")}};
  }
  std::vector<Pass> passes = decode_passes(member(memo, "passes"));
  passes.push_back(system_accounts(read_file("/etc/login.defs").value_or("")));
  return passes;
}

std::vector<Pass> seat_passes(const Node& node, const std::string& seats) {
  std::vector<Pass> passes;
  for (const std::string& seat : names_in(seats).value_or({})) {
    const std::string content = read_file(text("{}/{}", seats, seat)).value_or("");
    // Not only the active one: a desktop that was switched away from is still running.
    const auto uids = words(field(content, "UIDS", '=').value_or(""));
    const auto sessions = words(field(content, "SESSIONS", '=').value_or(""));
    // logind goes on listing a session that has ended until it next writes this file.
    std::vector<std::string_view> users;
    for (size_t i = 0; i < uids.size(); ++i) {
      if (i >= sessions.size() || exists(text("{}/sessions/{}", parent_path(seats), sessions[i])))
        users.push_back(uids[i]);
    }
    for (const Gpu& gpu : node.gpus) {
      if (users.empty() || !drives_a_display(gpu)) continue;
      for (const std::string_view user : users) {
        if (const auto uid = parse_number<uid_t>(user))
          passes.push_back({Pass::Kind::users, gpu.address, *uid, *uid});
      }
    }
  }
  return passes;
}

}  // namespace gpufence::monitor
