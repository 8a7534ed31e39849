// The files that say whose a cooperative lease or a place in the queue is: /dev/shm/gpufence-MARK.lease and
// .ticket.
//
// Any user can write such a file, so it is only ever a label. It counts while its mark's lock is held, its
// user is whoever owns the file, and it never grants a GPU. Any user can read it too, so it holds no command.
#pragma once

#include "base/fd.h"
#include "launch/leases/tickets.h"

namespace gpufence {

inline constexpr const char* kRecordFolder = "/dev/shm";

// A scope is what a queue divides: empty for the machine, or a job or an outer lease. `origin` is as
// own_origin gave it to the writer, and is empty in a file of release 0.1.
struct LeaseFile {
  Hold hold;
  std::string scope, origin;
  int64_t since_ms = 0;  // since the epoch; it tells who was served last
  pid_t keeper = 0;
};
struct TicketFile {
  Ticket ticket;
  std::string scope, origin;
};

// Names the locks and the process ids that the caller sees. A container can share /dev/shm and neither of
// them.
std::string own_origin();

// One line of JSON. To a lease's line, the launch later adds encode_fence.
std::string encode_lease_file(const LeaseFile& file);
std::string encode_fence(std::string_view fence, const Cgroup& cgroup);
std::string encode_ticket_file(const TicketFile& file);
// `owner` is the file's. A cgroup counts only in root's.
Result<LeaseFile> decode_lease_file(uint64_t mark, uid_t owner, std::string_view content);
Result<TicketFile> decode_ticket_file(uint64_t mark, uid_t owner, std::string_view content);

std::string lease_path(uint64_t mark);
std::string ticket_path(uint64_t mark);

struct FiledMarks {
  std::vector<uint64_t> leases, tickets;
};
Result<FiledMarks> list_records();
// These take only a plain file, and follow no link.
Result<LeaseFile> read_lease_file(uint64_t mark);
Result<TicketFile> read_ticket_file(uint64_t mark);

// Makes a new file that everyone can read, and returns it open for appending. Where the folder is full, it
// returns no descriptor and no error: the locks do the work, and the caller tries again later. Leaves no part
// of a file.
Result<Fd> write_record(const std::string& path, std::string_view content);

int64_t epoch_ms();

}  // namespace gpufence
