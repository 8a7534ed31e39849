// One line of the history, as holds/history.h writes it.
#pragma once

#include <sys/types.h>

#include <functional>

#include "base/result.h"

namespace gpufence::history {

inline constexpr std::string_view kTrespass = "trespass";

struct Record {
  std::string kind, id, name;
  std::string scheduler, job;  // that a trespasser was part of
  std::string ended_by;
  std::vector<std::string> gpus;  // ids
  int64_t uid = -1;
  int64_t start = -1, end = -1;  // the end is 0 for a trespass that goes on
  int64_t idle_seconds = 0;
  int64_t schema = 0;

  bool operator==(const Record&) const = default;
};

// False for a line that is damaged. `record` is reused, since a long history has millions.
bool parse_record(std::string_view line, Record& record);
// The same, always through the JSON library, which takes ten times as long.
bool parse_record_slowly(std::string_view line, Record& record);

// Calls `visit` with each record that ended at or after `since`, in the order in which they ended. Returns
// what it had to pass over: a damaged line or file costs no other.
Result<std::vector<Error>> read_history(const std::string& lasting, int64_t since,
                                        const std::function<Result<void>(const Record&)>& visit);

}  // namespace gpufence::history
