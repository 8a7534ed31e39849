// Getting a wrapper's failure to the job's owner. HTCondor gives a wrapper no way to hold its job. But the
// starter passes on attributes that it is sent over Chirp, and the startd's policy can hold the job on those.
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <ctime>

#include "base/files.h"
#include "base/quote.h"
#include "base/text.h"
#include "holds/adapters.h"
#include "schedulers/htcondor/adapter.h"

namespace gpufence {
namespace {

constexpr unsigned kTimeToBeHeldS = 60;
constexpr time_t kTimeToAnswerS = 20;
constexpr size_t kLongestReason = 480;  // the starter takes under 1000 bytes, escapes included

std::string in_one_line(const Error& error) {
  std::vector<std::string> parts{"gpufence: " + error.message};
  parts.insert(parts.end(), error.hints.begin(), error.hints.end());
  return printable(join(parts, "; "));
}

// A ClassAd string as one word of a Chirp request. What would need two layers of escapes is replaced.
std::string chirp_string(std::string_view reason) {
  std::string word = "\"";
  for (const char c : reason.substr(0, kLongestReason)) {
    if (c == ' ') word += '\\';
    word += c == '"' ? '\'' : c == '\\' || static_cast<unsigned char>(c) > '~' ? '?' : c;
  }
  return word + "\"";
}

Fd connect_to(const std::string& address, const std::string& port) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), port.c_str(), &wanted, &found) != 0) return {};
  Fd starter(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{kTimeToAnswerS, 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(starter.get(), SOL_SOCKET, option, &limit, sizeof limit);
  if (connect(starter.get(), found->ai_addr, found->ai_addrlen) != 0) starter.reset();
  freeaddrinfo(found);
  return starter;
}

// The answer to each request is a line with a number, which is negative for a refusal.
bool is_accepted(const Fd& starter, const std::string& request) {
  if (send(starter.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) return false;
  std::string answer;
  for (char c = 0; c != '\n'; answer += c) {
    if (answer.size() > 32 || recv(starter.get(), &c, 1, 0) != 1) return false;
  }
  return parse_number<unsigned>(trim(answer)).has_value();
}

bool tell_starter(const Environment& environment, const std::string& reason) {
  const std::string contact = read_file(environment.get("_CONDOR_CHIRP_CONFIG").value_or("")).value_or("");
  const auto fields = words(contact);  // address, port, cookie
  if (fields.size() != 3) return false;
  const Fd starter = connect_to(std::string(fields[0]), std::string(fields[1]));
  return starter && is_accepted(starter, text("cookie {}\n", fields[2])) &&
         is_accepted(starter,
                     text("set_job_attr_delayed {} {}\n", kFailureAttribute, chirp_string(reason))) &&
         is_accepted(starter, text("set_job_attr_delayed {} {}\n", kFailureTimeAttribute, time(nullptr)));
}

// The starter looks for the file as the user "condor", who cannot otherwise enter the scratch folder.
void leave_error_file(const std::string& path, const std::string& reason) {
  const Result<Fd> folder = open_file(std::string(parent_path(path)), O_RDONLY | O_DIRECTORY);
  struct stat status {};
  if (!folder || fstat(folder->get(), &status) != 0) return;
  if (replace_file(folder->get(), std::string(base_name(path)), reason + "\n", 0644)) {
    fchmod(folder->get(), (status.st_mode & ALLPERMS) | S_IXGRP | S_IXOTH);
  }
}

}  // namespace

void report_to_condor(const CondorJob& job, const Error& error) {
  static_cast<void>(write_all(STDERR_FILENO, "gpufence: " + error.describe() + "\n"));
  log_error("HTCondor " + job.environment.get("_CONDOR_SLOT").value_or("job"), error);
  if (job.ssh_folder()) return;
  const std::string reason = in_one_line(error);
  if (tell_starter(job.environment, reason)) sleep(kTimeToBeHeldS);
  if (const auto path = job.environment.get("_CONDOR_WRAPPER_ERROR_FILE")) leave_error_file(*path, reason);
}

}  // namespace gpufence
