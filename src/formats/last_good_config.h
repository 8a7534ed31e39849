// The settings for those who cannot stop at a mistake. Whatever can be read holds. Whatever a mistake hides
// is as it last was in that file, which root notes in /var/lib/gpufence, or in /run where that is read-only.
#pragma once

#include "formats/config.h"

namespace gpufence {

struct ConfigPlaces {
  std::string settings = kConfigFolder;
  std::string lasting = "/var/lib/gpufence";
  std::string until_reboot = "/run/gpufence";
};

struct LastGoodConfig {
  Config config;
  std::vector<Error> faults;
  // The keys that a fault may hide, and that the copy cannot supply. Each is as if that file did not give it.
  std::vector<std::string> unknown;
};

// Root also brings the copy up to date, which writes nothing while the settings stay the same.
LastGoodConfig load_last_good_config(const ConfigPlaces& places = {});

}  // namespace gpufence
