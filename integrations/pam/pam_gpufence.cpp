// pam_gpufence.so, a session module. It lets root and the exempt group in by itself, so that they never
// depend on another program. For anyone else it runs the login helper, which fences this process.
#include <dlfcn.h>
#include <pwd.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "answer.h"
#include "base/barrier.h"
#include "base/files.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "formats/last_good_config.h"

namespace gpufence {
namespace {

// Longer than the helper waits for a scheduler's daemon, after which it still has the ledger.
constexpr uint16_t kDefaultTimeLimitSeconds = 90;

using Arguments = std::vector<std::string>;

Result<std::string> helper_path() {
  Dl_info self{};
  if (dladdr(&kDefaultTimeLimitSeconds, &self) == 0) return fail("cannot find pam_gpufence.so");
  // The PAM file may name the module through a link.
  const Fd module = TRY(open_file(self.dli_fname, O_PATH));
  const std::string path = TRY(read_link(text("/proc/self/fd/{}", module.get())));
  return text("{}/libexec/gpufence/login-helper", parent_path(parent_path(parent_path(path))));
}

// Not as arguments, which every user could read, nor as the helper's environment, which pam_env lets the user
// write.
Result<Fd> variables_in_a_file(pam_handle_t* pam) {
  char** entries = pam_getenvlist(pam);
  if (entries == nullptr) return fail("PAM did not give its variables");
  std::string content;
  for (char** entry = entries; *entry != nullptr; ++entry) {
    content.append(*entry, strlen(*entry) + 1);
    free(*entry);
  }
  free(static_cast<void*>(entries));
  Fd file(memfd_create("variables", 0));
  if (file.get() < 0) return fail_errno("cannot hand PAM's variables on");
  TRY(write_all(file.get(), content));
  return file;
}

Result<std::string> ask_helper(pam_handle_t* pam, const passwd& account, const Arguments& arguments) {
  const Fd variables = TRY(variables_in_a_file(pam));
  Arguments command{TRY(helper_path()), std::to_string(getpid()), account.pw_name,
                    std::to_string(account.pw_uid), std::to_string(variables.get())};
  int seconds = kDefaultTimeLimitSeconds;
  for (const std::string& argument : arguments) {
    const uint16_t limit = number_after<uint16_t>(argument, "timeout=").value_or(0);
    if (limit > 0) seconds = limit;
    if (limit == 0) command.push_back(argument);
  }
  return output_of(command, 1000 * seconds);
}

// sshd shows a module's messages only to an interactive login, or with a refusal.
Result<void> obey(pam_handle_t* pam, int flags, std::string_view answer) {
  Error refusal = fail("the login helper gave no verdict");
  for (const std::string_view entry : split(answer, '\0')) {
    if (entry.empty()) break;
    const auto kind = static_cast<Answer>(entry.front());
    const std::string rest(entry.substr(1));
    if (kind == Answer::admitted) return {};
    if (kind == Answer::hint) refusal.hints.push_back(rest);
    if (kind == Answer::refused) refusal.message = rest;
    if (kind == Answer::greeting && (flags & PAM_SILENT) == 0) pam_info(pam, "gpufence: %s", rest.c_str());
    if (kind != Answer::variable || (!has_text(rest, "=") && pam_getenv(pam, rest.c_str()) == nullptr))
      continue;
    if (pam_putenv(pam, rest.c_str()) != PAM_SUCCESS) return fail("PAM did not let {} be set", rest);
  }
  return refusal;
}

Result<void> open_session(pam_handle_t* pam, const char* user, int flags, const Arguments& arguments) {
  const passwd* account = pam_modutil_getpwnam(pam, user);
  if (account == nullptr) return fail("there is no user called {}", user);
  if (account->pw_uid == 0) return {};
  const Config config = load_last_good_config().config;
  // The rollback must work on a broken installation too.
  if (config.mode == Mode::off) return {};
  const std::string& exempt = config.ssh_exempt_group;
  if (!exempt.empty() && pam_modutil_user_in_group_nam_nam(pam, user, exempt.c_str()) == 1) return {};
  const Result<std::string> answer = ask_helper(pam, *account, arguments);
  Result<void> admitted = answer ? obey(pam, flags, *answer) : answer.error();
  if (admitted || config.mode == Mode::enforce) return admitted;
  log_error(text("login of {} would be refused", user), admitted.error());
  return {};
}

}  // namespace
}  // namespace gpufence

extern "C" {

[[gnu::visibility("default")]] int pam_sm_open_session(pam_handle_t* pamh, int flags, int argc,
                                                       const char** argv) {
  using namespace gpufence;
  const char* user = nullptr;
  // Root is let in before anything that could fail.
  if (pam_get_user(pamh, &user, nullptr) != PAM_SUCCESS || user == nullptr || strcmp(user, "root") == 0)
    return PAM_IGNORE;
  const auto attempt = [&]() -> Result<void> {
    Result<void> opened = without_exceptions([&] {
      return open_session(pamh, user, flags, {argv, argv + argc});
    });
    if (opened) return opened;
    log_error(text("login of {} refused", user), opened.error());
    pam_error(pamh, "gpufence: this login is refused, as its GPUs cannot be fenced: %s",
              opened.error().describe().c_str());
    return opened;
  };
  return without_exceptions(attempt) ? PAM_SUCCESS : PAM_SESSION_ERR;
}

// The process is still in its cgroup. The epilog, the next login or systemd removes that.
[[gnu::visibility("default")]] int pam_sm_close_session(pam_handle_t* /*pamh*/, int /*flags*/, int /*argc*/,
                                                        const char** /*argv*/) {
  return PAM_SUCCESS;
}
}
