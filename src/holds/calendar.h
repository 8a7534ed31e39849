// Reservations and drained GPUs, which outlast a reboot. Each is a file under /var/lib/gpufence in the form
// of a hold, and is in the ledger too while it is in force. Only root writes there, and anyone may read.
#pragma once

#include "holds/ledger.h"

namespace gpufence {

// `kind` is kReservation or kDrain.
Store calendar_of(const std::string& kind, const std::string& lasting = kLastingFolder);

// The earliest first. A damaged file costs no other, and stays as it is.
Result<Ledger::Listing> read_calendar(const std::string& kind, const std::string& lasting = kLastingFolder);

}  // namespace gpufence
