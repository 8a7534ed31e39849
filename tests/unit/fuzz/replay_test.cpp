#include <glob.h>
#include <gtest/gtest.h>

#include <sstream>

#include "base/files.h"
#include "fuzz/harness.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

TEST(Fuzzing, EveryPropertyHoldsForTheSeedsAndForWhatFuzzingFound) {
  const std::string seeds = GPUFENCE_SOURCE_DIR "/tests/fuzz/seeds";
  EXPECT_EQ(must(names_in(seeds)).size(), fuzz::targets().size()) << "each folder of seeds has a target";
  for (const fuzz::Target& target : fuzz::targets()) {
    const std::vector<std::string> names = must(names_in(text("{}/{}", seeds, target.name)));
    EXPECT_FALSE(names.empty()) << target.name << " has no seed";
    for (const std::string& name : names) {
      const std::string path = text("{}/{}/{}", seeds, target.name, name);
      EXPECT_NO_THROW(target.run(must(read_file(path)))) << path;
    }
  }
}

TEST(Fuzzing, EveryDictionaryHasItsSources) {
  for (const fuzz::Target& target : fuzz::targets()) {
    std::istringstream patterns(target.sources);
    for (std::string pattern; patterns >> pattern;) {
      glob_t found{};
      EXPECT_EQ(glob((GPUFENCE_SOURCE_DIR "/src/" + pattern).c_str(), 0, nullptr, &found), 0) << pattern;
      globfree(&found);
    }
  }
}

}  // namespace
}  // namespace gpufence::testing
