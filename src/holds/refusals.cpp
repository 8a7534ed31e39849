#include "holds/refusals.h"

#include "base/files.h"

namespace gpufence {

std::string refusals_path(const Ledger& ledger, Mode mode) {
  return ledger.beside().folder() + (mode == Mode::report ? "/would-refuse" : "/refused");
}

void count_refusal(const Ledger& ledger, Mode mode) {
  if (!make_directories(ledger.beside().folder(), 0755)) return;
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC;
  const Fd file(open(refusals_path(ledger, mode).c_str(), kFlags, 0644));
  if (file) static_cast<void>(write_all(file.get(), "\n"));
}

}  // namespace gpufence
