#include "base/result.h"

#include <array>
#include <cstring>

#include "base/printable.h"

namespace gpufence {

Error Error::hint(std::string line) && {
  hints.push_back(std::move(line));
  return std::move(*this);
}

Error Error::context(std::string_view what) && {
  message = text("{}: {}", what, message);
  return std::move(*this);
}

Error Error::with_code(int errno_value) && {
  code = errno_value;
  return std::move(*this);
}

Error Error::with_exit_status(int status) && {
  exit_status = status;
  return std::move(*this);
}

std::string Error::describe() const {
  std::string lines = printable(message);
  for (const std::string& line : hints) lines += "\n  " + printable(line);
  return lines;
}

std::string errno_text(int code) {
  std::array<char, 128> buffer{};
  return strerror_r(code, buffer.data(), buffer.size());
}

Failure::Failure(Error&& error) : error_(new Error(std::move(error))) {}

Failure::Failure(const Failure& other) : error_(other ? new Error(*other.error_) : nullptr) {}

const Error& Failure::get() const {
  static const Error kNone;
  return error_ != nullptr ? *error_ : kNone;
}

Error Failure::take() {
  return error_ != nullptr ? std::move(*error_) : Error{};
}

void Failure::destroy(Error* error) noexcept {
  delete error;
}

}  // namespace gpufence
