// pam_gpufence.so, a session module: src/schedulers/slurm/login.h for sshd.
#include <pwd.h>
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>

#include <cstdlib>
#include <cstring>

#include "base/text.h"
#include "holds/adapters.h"
#include "schedulers/slurm/login.h"

namespace gpufence {
namespace {

Environment pam_environment(pam_handle_t* pam) {
  char** entries = pam_getenvlist(pam);
  if (entries == nullptr) return {};
  Environment environment = Environment::from(entries);
  for (char** entry = entries; *entry != nullptr; ++entry) free(*entry);
  free(static_cast<void*>(entries));
  return environment;
}

// A slip in the PAM file is logged, and refuses nobody.
void read_arguments(int argc, const char** argv, Login& login) {
  for (int i = 0; i < argc; ++i) {
    if (const auto folder = after_prefix(argv[i], "slurm_bin=")) {
      login.slurm_bin = *folder;
    } else if (const auto file = after_prefix(argv[i], "slurm_conf=")) {
      login.slurm_conf = *file;
    } else {
      log_error("pam_gpufence.so",
                fail("unknown argument '{}'", argv[i]).hint("it takes slurm_bin=, slurm_conf="));
    }
  }
}

// sshd shows a module's messages only to an interactive login, or with a refusal.
Result<void> open_session(pam_handle_t* pam, const char* user, int flags, int argc, const char** argv) {
  const passwd* account = pam_modutil_getpwnam(pam, user);
  if (account == nullptr) return fail("there is no user called {}", user);
  const auto is_in_group = [&](const std::string& group) {
    return pam_modutil_user_in_group_nam_nam(pam, user, group.c_str()) == 1;
  };
  Login login{user, account->pw_uid, is_in_group, pam_environment(pam)};
  read_arguments(argc, argv, login);
  const FencedLogin fenced = TRY(fence_login(login));
  for (const VariableChange& change : fenced.variables) {
    if (!change.value && !login.environment.has(change.name)) continue;
    const std::string entry = change.value ? text("{}={}", change.name, *change.value) : change.name;
    if (pam_putenv(pam, entry.c_str()) != PAM_SUCCESS) return fail("PAM did not let {} be set", change.name);
  }
  if (!fenced.greeting.empty() && (flags & PAM_SILENT) == 0)
    pam_info(pam, "gpufence: %s", fenced.greeting.c_str());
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
    Result<void> opened = without_exceptions([&] { return open_session(pamh, user, flags, argc, argv); });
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
