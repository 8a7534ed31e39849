#include "launch/leases/locks.h"

#include "base/descriptors.h"
#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

LockByte byte_for(std::string_view name) {
  return static_cast<LockByte>(stable_hash(name) >> 2);
}

flock range_of(LockByte byte) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(byte), .l_len = 1};
}

}  // namespace

LockByte gpu_byte(std::string_view scope, std::string_view address) {
  return byte_for(text("gpu {} {}", address, scope));
}

LockByte lease_byte(uint64_t token) {
  return byte_for(text("lease {}", token));
}

LockByte ticket_byte(uint64_t token) {
  return byte_for(text("ticket {}", token));
}

LockByte turn_byte(std::string_view scope, uid_t uid, int64_t round) {
  return byte_for(text("turn {} {} {}", uid, round, scope));
}

Result<Locks> Locks::open() {
  Result<Fd> file = open_file(kLockFile, O_WRONLY);
  if (!file)
    return file.take_error().hint("leases are locks on that device, which every user can normally open");
  if (!lift_above_standard(*file)) return fail_errno("cannot open {}", kLockFile);
  return Locks(file.take());
}

Result<bool> Locks::take(LockByte byte) const {
  flock range = range_of(byte);
  if (fcntl(file_.get(), F_OFD_SETLK, &range) == 0) return true;
  if (errno == EAGAIN) return false;
  return fail_errno("cannot lock {}", kLockFile);
}

void Locks::drop(LockByte byte) const {
  flock range = range_of(byte);
  range.l_type = F_UNLCK;
  fcntl(file_.get(), F_OFD_SETLK, &range);
}

Result<bool> Locks::is_taken(LockByte byte) const {
  flock range = range_of(byte);
  if (fcntl(file_.get(), F_OFD_GETLK, &range) != 0)
    return fail_errno("cannot read the locks on {}", kLockFile);
  return range.l_type != F_UNLCK;
}

}  // namespace gpufence
