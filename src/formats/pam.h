// One PAM service's stack, with its includes and substacks followed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"

namespace gpufence {

struct PamModule {
  Place place;
  std::string type;             // "auth", "account", "password" or "session"
  std::string name;             // without its folder: "pam_systemd.so"
  bool can_be_skipped = false;  // an earlier line can jump over it, as with [default=1]
  std::string path;             // as written
};

struct PamStack {
  std::vector<PamModule> modules;  // in order
  std::optional<Fault> fault;
};

// An included file that is absent goes to sources.gaps().
PamStack read_pam_stack(const std::string& path, Sources& sources);

}  // namespace gpufence
