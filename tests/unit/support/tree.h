// File trees declared inline in a test, and the places where other test data lives.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <string>
#include <utility>

#include "base/result.h"

namespace gpufence::testing {

// A temporary folder that is removed with the object.
class Tree {
 public:
  Tree(std::initializer_list<std::pair<std::string, std::string>> files = {}) {
    root_ = ::testing::TempDir() + "gpufence-test.XXXXXX";
    if (mkdtemp(root_.data()) == nullptr) std::abort();
    for (const auto& [name, content] : files) write(name, content);
  }
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;
  ~Tree() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  const std::string& root() const { return root_; }
  std::string path(const std::string& name) const { return root_ + "/" + name; }

  void write(const std::string& name, const std::string& content) const {
    std::ofstream(with_parents(name), std::ios::binary) << content;
  }
  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_symlink(target, with_parents(name));
  }

 private:
  std::string with_parents(const std::string& name) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    return path(name);
  }

  std::string root_;
};

// A path in the folder of third-party samples beside the checkout. Tests skip where it is absent.
inline std::string shared_path(const std::string& name) {
  const char* folder = std::getenv("GPUFENCE_TEST_SHARED");
  return (folder != nullptr ? std::string(folder) : GPUFENCE_SOURCE_DIR "/../shared") + "/" + name;
}

// The value of a Result that must have one.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().describe());
  return result.take();
}

// The whole message of a Result that should have failed.
template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "(no error)" : result.error().describe();
}

}  // namespace gpufence::testing
