#include "service/caller.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstring>

#include "base/files.h"
#include "base/json.h"
#include "base/random.h"
#include "base/store.h"
#include "base/text.h"

namespace gpufence {
namespace {

bool ptrace_is_forbidden() {
  return prctl(PR_CAPBSET_READ, CAP_SYS_PTRACE) == 0 ||
         trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("")) == "3";
}

}  // namespace

Result<Caller> Caller::greet(Fd connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const int on = 1;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      setsockopt(connection.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0) {
    return fail_errno("cannot identify the caller");
  }
  Caller caller;
  caller.connection_ = std::move(connection);
  caller.uid_ = peer.uid;
  caller.proc_ = TRY(open_directory(text("/proc/{}", peer.pid)));
  caller.process_ = identify_process(peer.pid);
  caller.challenge_ = text("{:016x}", TRY(random_number()));
  send_packet(caller.connection(), {{"challenge", caller.challenge_}});
  return caller;
}

Result<Json> Caller::read_request() const {
  std::string packet(kLargestPacket, '\0');
  iovec buffer{packet.data(), packet.size()};
  // With room for the credentials alone, the kernel discards any descriptors that were sent along.
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{
      .msg_iov = &buffer, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t size = recvmsg(connection(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size <= 0) return fail("no request arrived");
  if ((message.msg_flags & MSG_TRUNC) != 0)
    return fail("the request is larger than {} bytes", kLargestPacket);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  ucred sender{};
  if (header != nullptr && header->cmsg_type == SCM_CREDENTIALS)
    memcpy(&sender, CMSG_DATA(header), sizeof sender);
  if (sender.pid != process_.pid || sender.uid != uid_)
    return fail("the request is not from the process that connected");
  packet.resize(size);
  Json request = TRY(parse_packet(packet));
  if (text_at(request, "challenge") != challenge_) return fail("the request does not repeat the challenge");
  return request;
}

Result<ProcStatus> Caller::status() const {
  return parse_proc_status(TRY(read_file("status", kDefaultFileLimit, proc_.get()))).value_or(ProcStatus{});
}

Result<CgroupPaths> Caller::cgroups() const {
  return parse_cgroup_paths(TRY(read_file("cgroup", kDefaultFileLimit, proc_.get())));
}

Result<void> Caller::require_one_thread() const {
  const std::string status = TRY(read_file("status", kDefaultFileLimit, proc_.get()));
  if (field(status, "Threads", ':') != "1") return fail("the caller has several threads");
  return {};
}

Result<PinnedCaller> PinnedCaller::pin(const Caller& caller) {
  TRY(caller.require_one_thread());  // also shows that the pid is still the caller's
  if (ptrace(PTRACE_SEIZE, caller.process().pid, nullptr, nullptr) != 0) {
    Error error = fail_errno("cannot hold the caller still (is a debugger or strace attached?)");
    if (ptrace_is_forbidden()) return PinnedCaller(0);
    return error;
  }
  PinnedCaller pinned(caller.process().pid);
  int status = 0;
  if (ptrace(PTRACE_INTERRUPT, caller.process().pid, nullptr, nullptr) != 0 ||
      waitpid(caller.process().pid, &status, __WALL) < 0 || !WIFSTOPPED(status)) {
    return fail("the caller has gone");
  }
  if (status >> 16 != PTRACE_EVENT_STOP) pinned.pending_signal_ = WSTOPSIG(status);
  TRY(caller.require_one_thread());  // a second thread could take over the pid by exec, and then exit
  return pinned;
}

PinnedCaller::PinnedCaller(PinnedCaller&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)), pending_signal_(other.pending_signal_) {}

PinnedCaller::~PinnedCaller() {
  if (pid_ != 0) ptrace(PTRACE_DETACH, pid_, nullptr, pending_signal_);
}

}  // namespace gpufence
