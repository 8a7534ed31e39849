#include "holds/calendar.h"

namespace gpufence {

Store calendar_of(const std::string& kind, const std::string& lasting) {
  return Store(lasting + (kind == kDrain ? "/drained" : "/reservations"));
}

Result<Ledger::Listing> read_calendar(const std::string& kind, const std::string& lasting) {
  return read_holds(calendar_of(kind, lasting), kind);
}

}  // namespace gpufence
