// Byte locks on /dev/full, which are what makes a lease exclusive. Every user can take one with no set-up,
// nobody can delete one, and the kernel lets go of it when its last holder dies.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

inline constexpr const char* kLockFile = "/dev/full";

// Where each thing is locked. All releases must agree on these.
enum class LockByte : int64_t {};
LockByte gpu_byte(std::string_view scope, std::string_view address);
LockByte lease_byte(uint64_t token);
LockByte ticket_byte(uint64_t token);
LockByte turn_byte(std::string_view scope, uid_t uid, int64_t round);

// Its locks last until it, and every copy that a fork made of it, is closed. An exec closes it.
class Locks {
 public:
  static Result<Locks> open();

  // False where someone else has it. Never waits.
  Result<bool> take(LockByte byte) const;
  void drop(LockByte byte) const;
  // Whether someone else has it.
  Result<bool> is_taken(LockByte byte) const;

  int descriptor() const { return file_.get(); }

 private:
  explicit Locks(Fd file) : file_(std::move(file)) {}

  Fd file_;
};

}  // namespace gpufence
