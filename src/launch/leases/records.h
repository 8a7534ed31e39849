// The files that say whose a lease or a place in the queue is: /dev/shm/gpufence-TOKEN.lease and .ticket.
//
// Any user can write such a file, so it is only ever a label. It counts while its token's lock is held, its
// user is whoever owns the file, and it never grants a GPU. Any user can read it too, so it holds no command.
#pragma once

#include <compare>

#include "base/fd.h"
#include "base/result.h"
#include "policy/queue.h"

namespace gpufence {

inline constexpr const char* kRecordFolder = "/dev/shm";

enum class RecordKind { lease, ticket };

struct RecordName {
  RecordKind kind;
  uint64_t token;

  std::string path() const;
  std::strong_ordering operator<=>(const RecordName&) const = default;
};

struct Record {
  RecordName name{};
  uid_t uid = 0;
  pid_t pid = 0;         // the launch, which becomes the command
  std::string scope;     // what is being divided: empty for the machine, or a job or an outer lease
  int64_t since_ms = 0;  // since the epoch

  // A lease's.
  Addresses gpus;
  pid_t keeper = 0;
  std::string fence;

  // A ticket's.
  size_t command_words = 0;  // how many of the launch's last arguments are the command
  Need need;
  Turn turn;
};

// One line of JSON. A lease's fence follows on a second line once it has been set.
std::string encode_record(const Record& record);
Result<Record> decode_record(const RecordName& name, std::string_view content);

// The command as ps shows it to the caller at this moment. Empty where it has ended or /proc hides it.
std::string shown_command(const Record& record);

Result<std::vector<RecordName>> list_records();
// Takes only a plain file, and follows no link.
Result<Record> read_record(const RecordName& name);
// Makes a new file that everyone can read, and returns it open for appending. Leaves nothing after a failure.
Result<Fd> write_record(const Record& record);
// Does nothing where the file is another user's.
void remove_record(const RecordName& name);

int64_t epoch_ms();

}  // namespace gpufence
