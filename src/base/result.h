// Errors as values. An Error is written for the user: what happened, then why and what to do.
#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/format.h"

namespace gpufence {

struct Error {
  std::string message;             // one line, lower case, no full stop
  std::vector<std::string> hints;  // further lines: the evidence, then the ways forward
  int code = 0;                    // the errno behind it, if any
  int exit_status = 0;             // set where the interface fixes one (75, 126, 127)

  [[gnu::cold]] Error hint(std::string line) &&;
  // Puts "`what`: " before the message.
  [[gnu::cold]] Error context(std::string_view what) &&;
  Error with_code(int errno_value) &&;
  Error with_exit_status(int status) &&;

  // The message and its indented hints, safe for a terminal, with no final newline.
  std::string describe() const;
};

std::string errno_text(int code);

template <typename... Args>
[[gnu::cold]] Error fail(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  return Error{format_arguments(pattern, fmt::make_format_args(arguments...))};
}

// As `fail`, followed by ": " and the text of the current errno.
template <typename... Args>
[[gnu::cold]] Error fail_errno(fmt::format_string<const Args&...> pattern, const Args&... arguments) {
  const int code = errno;
  return Error{
      format_arguments(pattern, fmt::make_format_args(arguments...)) + ": " + errno_text(code), {}, code};
}

// An Error or nothing, in one pointer. Handing a whole Error up at every TRY makes larger code.
class Failure {
 public:
  Failure() = default;
  explicit Failure(Error&& error);
  Failure(const Failure& other);
  Failure(Failure&& other) noexcept : error_(std::exchange(other.error_, nullptr)) {}
  Failure& operator=(Failure other) noexcept {
    std::swap(error_, other.error_);
    return *this;
  }
  ~Failure() {
    if (error_ != nullptr) destroy(error_);
  }

  explicit operator bool() const { return error_ != nullptr; }
  // Both give an empty Error where there is none.
  const Error& get() const;
  Error take();

 private:
  static void destroy(Error* error) noexcept;

  Error* error_ = nullptr;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : failure_(std::move(error)) {}
  Result(Failure failure) : failure_(std::move(failure)) {}

  explicit operator bool() const { return value_.has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  T take() { return std::move(*value_); }
  T value_or(T fallback) && { return value_ ? take() : std::move(fallback); }

  const Error& error() const { return failure_.get(); }
  Error take_error() { return failure_.take(); }
  Failure take_failure() { return std::move(failure_); }

 private:
  std::optional<T> value_;
  Failure failure_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : failure_(std::move(error)) {}
  Result(Failure failure) : failure_(std::move(failure)) {}

  explicit operator bool() const { return !failure_; }
  void take() {}

  const Error& error() const { return failure_.get(); }
  Error take_error() { return failure_.take(); }
  Failure take_failure() { return std::move(failure_); }

 private:
  Failure failure_;
};

}  // namespace gpufence

// The value of a Result, or an early return of its Error.
#define TRY(...) GPUFENCE_TRY(GPUFENCE_JOIN(tried_, __COUNTER__), __VA_ARGS__)
#define GPUFENCE_JOIN(a, b) GPUFENCE_PASTE(a, b)
#define GPUFENCE_PASTE(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUFENCE_TRY(name, ...)            \
  ({                                       \
    auto name = (__VA_ARGS__);             \
    if (!name) return name.take_failure(); \
    name.take();                           \
  })
// NOLINTEND(bugprone-macro-parentheses)
