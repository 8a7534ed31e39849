// A user's detached runs on this host, in $XDG_STATE_HOME/gpufence/HOST, which only they can read:
//
//   ID.log        the run's output
//   ID.jsonl      its record: a JSON object on each line, and the run appends one at each step
//   names/HASH    the ids of the runs that have one name, a line for each
#pragma once

#include <sys/types.h>

#include "base/fd.h"
#include "base/result.h"

namespace gpufence {

struct RunRecord {
  std::string id, name;
  std::string command;  // as a line for the shell
  std::string folder;
  std::string variables;  // a hash of its environment
  pid_t supervisor = 0;
  int64_t submitted_ms = 0;  // since the epoch
  bool has_started = false;
  bool was_ended = false;  // by a SIGTERM, whatever the command then did
  std::optional<int> exit_status;
  int64_t exited_ms = 0;
};

// The lines of a record, in the order in which they are written.
std::string submission_line(const RunRecord& run);
inline constexpr std::string_view kStartedLine = "{\"started\":true}\n";
inline constexpr std::string_view kEndedLine = "{\"ended\":true}\n";
std::string exit_line(int status);
// A last line that breaks off is still being written, and is passed over.
Result<RunRecord> decode_run(std::string_view content);

// The process of a detached run has its id in its name, so root finds it without reading anyone's files.
std::string supervisor_name(std::string_view id);
std::optional<std::string> id_in_supervisor_name(std::string_view name);

// Whether its command is running or still to come.
bool is_under_way(const RunRecord& run);
bool has_succeeded(const RunRecord& run);
// What follows "run ID", such as "is waiting" or "failed with exit status 3".
std::string state_text(const RunRecord& run);
// "run 1a2b3c4d (sweep)".
std::string describe_run(std::string_view id, std::string_view name);

class Journal {
 public:
  // Makes nothing.
  static Result<Journal> of_caller();

  std::string log_path(std::string_view id) const;
  // The code is ENOENT where there is no such run.
  Result<RunRecord> read(const std::string& id) const;
  struct Listing {
    std::vector<RunRecord> runs;  // oldest first
    std::vector<Error> damaged;
  };
  Result<Listing> list() const;
  // The run with that id, or else those with that name, oldest first. It is an error if there is none.
  Result<std::vector<std::string>> resolve(const std::string& word) const;

  struct Files {
    Fd record, log;  // open for appending
  };
  // The code is EEXIST where the id has been used.
  Result<Files> add(const RunRecord& run) const;
  void remove(std::string_view id) const;

 private:
  explicit Journal(std::string folder) : folder_(std::move(folder)) {}

  std::string record_path(std::string_view id) const;
  std::string index_path(std::string_view name) const;

  std::string folder_;
};

}  // namespace gpufence
