// A site of four GPUs whose ledger and history are in a temporary folder.
#pragma once

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "holds/history.h"
#include "support/tree.h"

namespace gpufence::testing {

// GPU N has the address "gpuN", the UUID "GPU-N", and the minor N + 4.
inline Node four_gpus() {
  Node node;
  for (unsigned i = 0; i < 4; ++i) {
    node.gpus.push_back({.runtime = Runtime::cuda,
                         .address = text("gpu{}", i),
                         .uuid = text("GPU-{}", i),
                         .nodes = {{text("/dev/nvidia{}", i + 4), {kNvidiaMajor, i + 4}}}});
  }
  return node;
}

class OnSite : public ::testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "needs root";
  }

  // "KIND-ID" of each hold.
  std::vector<std::string> held() const {
    std::vector<std::string> names;
    for (const Hold& hold : must(site.ledger.list()).holds) names.push_back(hold.record_name());
    return names;
  }

  std::vector<Json> history() const {
    std::vector<Json> records;
    const std::string content = read_file(history_file(site.lasting, time(nullptr))).value_or("");
    for (const std::string_view line : lines(content)) records.push_back(parse_json(line).value_or({}));
    return records;
  }

  Tree tree;
  Site site{four_gpus(), {}, Ledger(tree.path("run")), tree.path("lasting")};
};

}  // namespace gpufence::testing
