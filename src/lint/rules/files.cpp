// Rules about files that could not be read, in whole or in part.
#include "lint/rule.h"

namespace gpufence::lint {

void syntax(const Site& site, Report& report) {
  for (const Fault& fault : site.faults) {
    if (fault.kind == Fault::Kind::syntax) report.add(Severity::error, fault.place, fault.message, fault.fix);
  }
}

void unreadable(const Site& site, Report& report) {
  for (const Fault& fault : site.faults) {
    if (fault.kind == Fault::Kind::unreadable)
      report.add(Severity::error, fault.place, fault.message, fault.fix);
  }
}

void not_checked(const Site& site, Report& report) {
  for (const Fault& gap : site.gaps) report.add(Severity::note, gap.place, gap.message, gap.fix);
}

}  // namespace gpufence::lint
