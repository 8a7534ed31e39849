// login-helper: admits the login that pam_gpufence.so is opening, outside its process. See answer.h.
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>

#include "answer.h"
#include "base/files.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "schedulers/login.h"
#include "schedulers/scheduler.h"
#include "schedulers/witness.h"

namespace gpufence {
namespace {

std::string entry(Answer kind, std::string_view content = "") {
  return text("{}{}{}", static_cast<char>(kind), content, '\0');
}

Result<Login> read_login(const std::vector<std::string>& arguments) {
  const Error misuse = fail("login-helper is for pam_gpufence.so to run");
  if (arguments.size() < 4) return misuse;
  const auto pid = parse_number<pid_t>(arguments[0]);
  const auto uid = parse_number<uid_t>(arguments[2]);
  const auto variables = parse_number<int>(arguments[3]);
  // So the pid cannot come to mean another process while the helper runs.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) return fail_errno("cannot follow the login's process");
  if (pid != getppid() || !uid || !variables) return misuse;

  const std::string content = TRY(read_file(text("/proc/self/fd/{}", *variables)));
  close(*variables);
  const auto entries = split(content, '\0');
  return Login{
      arguments[1],
      {*pid, *uid, Environment({entries.begin(), entries.end() - 1}), note_managers(TRY(cgroups_of(0)))},
      {arguments.begin() + 4, arguments.end()}};
}

Result<LoginJob> find_job(Site& site, const Login& login) {
  Result<LoginJob> found = fail("no scheduler knows logins");
  for (const Scheduler* scheduler : schedulers()) {
    if (scheduler->job_of_login == nullptr) continue;
    found = TRY(scheduler->job_of_login(site, login));
    if (found->grant.job) break;
  }
  return found;
}

Result<std::string> admit_login(Site& site, const Login& login) {
  const LoginJob job = TRY(find_job(site, login));
  const auto admit_and_confirm = [&]() -> Result<Admitted> {
    Admitted admitted = TRY(admit(site, job.admission));
    if (job.confirm) TRY(job.confirm());
    return admitted;
  };
  Result<Admitted> outcome = admit_and_confirm();
  if (!outcome && outcome.error().code == ESRCH && job.grant.job)
    return fail("{} ended as this login began", describe(*job.grant.job)).hint("log in again");
  const Admitted admitted = TRY(std::move(outcome));
  // A driver may yet be loaded, but on a node with no GPU nobody is told anything.
  if (!admitted.fenced || site.node.gpus.empty()) return std::string();
  std::string answer = entry(Answer::greeting, job.greeting);
  for (const auto& [name, value] :
       job_variables(site, job.grant, job.grant.gpus, fence_on(*admitted.fenced), login.process)) {
    answer += entry(Answer::variable, value ? text("{}={}", name, *value) : name);
  }
  return answer;
}

Result<std::string> answer_for(const std::vector<std::string>& arguments) {
  const Login login = TRY(read_login(arguments));
  std::string answer;
  TRY(as_mode_says(read_adapter_settings().config, text("login of {} would be refused", login.user),
                   [&](Site& site) -> Result<void> {
                     answer = TRY(admit_login(site, login));
                     return {};
                   }));
  return answer + entry(Answer::admitted);
}

std::string refusal(const Error& error) {
  std::string answer = entry(Answer::refused, error.message);
  for (const std::string& hint : error.hints) answer += entry(Answer::hint, hint);
  return answer;
}

}  // namespace
}  // namespace gpufence

int main(int argc, char** argv) {
  using namespace gpufence;
  clearenv();
  const auto reply = [&] {
    const Result<std::string> answer = answer_for({argv + 1, argv + argc});
    return write_all(STDOUT_FILENO, answer ? *answer : refusal(answer.error()));
  };
  return without_exceptions(reply) ? EXIT_SUCCESS : EXIT_FAILURE;
}
