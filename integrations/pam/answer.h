// How pam_gpufence.so and its helper talk. The module runs
//
//   login-helper PID USER UID FD [ARGUMENTS OF THE MODULE...]
//
// where PID is its own process, and FD holds PAM's variables. Those, and the entries of the answer on the
// helper's standard output, each end with a NUL. The first byte of an entry says what the rest is.
#pragma once

namespace gpufence {

enum class Answer : char {
  variable = 'v',  // "NAME=value", or "NAME" to unset it
  greeting = 'g',  // for an interactive login
  refused = 'r',   // with the cause
  hint = 'h',      // a further line of the refusal
  admitted = 'a',  // always the last entry, so that an answer which was cut short admits nobody
};

}  // namespace gpufence
