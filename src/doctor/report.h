// doctor's report. It is a JSON object, in which form it leaves the child that made it, and the text for a
// terminal is written from that. docs/reference/doctor.md lists the keys.
#pragma once

#include "doctor/checks.h"

namespace gpufence::doctor {

// With "summary", "gpus", "findings", "checked", "unchecked", and "facts": what --against compares.
Json make_report(const Case& seen);

// Adds "differences": each fact in which the two reports differ.
void add_differences(Json& report, const Json& other);

// One line where nothing was found and nothing is compared. Safe for a terminal.
std::string report_text(const Json& report);

// Whether it has an error or a warning.
bool has_problems(const Json& report);

}  // namespace gpufence::doctor
