// A folder of JSON files that only root writes. Each is an object with a schema number, and is renamed into
// place, so a reader sees it whole.
#pragma once

#include <sys/types.h>

#include "base/json_fwd.h"
#include "base/result.h"

namespace gpufence {

class Store {
 public:
  explicit Store(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }
  std::string path_of(std::string_view name) const;

  // Sorted, without ".json". None where the folder does not exist.
  Result<std::vector<std::string>> names() const;
  // The code is ENOENT where there is no such file. A damaged one, or one that root did not write, is an
  // error.
  Result<Json> read(const std::string& name) const;
  // Adds the schema number.
  Result<void> write(const std::string& name, const Json& content, mode_t mode = 0644) const;
  // A file that is not there is no error.
  Result<void> remove(const std::string& name) const;

 private:
  std::string folder_;
};

// A member of an object. Empty or 0 where it is missing, or of another type.
std::string text_at(const Json& object, std::string_view key);
int64_t number_at(const Json& object, std::string_view key);
std::vector<std::string> list_at(const Json& object, std::string_view key);
bool is_true_at(const Json& object, std::string_view key);

}  // namespace gpufence
