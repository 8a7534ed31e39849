// What every reader of another program's configuration needs: places in files, faults, and safe includes.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace gpufence {

struct Place {
  std::string file;
  int line = 0;  // from 1; 0 stands for the file as a whole
};

// Why a file could not be read to its end.
struct Fault {
  enum class Kind {
    syntax,      // the program that owns the file would refuse it
    unreadable,  // we could not read it, though that program may
  };
  Place place;
  std::string message;
  std::string fix;
  Kind kind = Kind::syntax;

  Error as_error() const;
};

// A syntax fault about `evidence`. Where that shows the marks of a copy from a web page (curly quotes, a
// no-break space, HTML entities), the message and the fix name them.
Fault syntax_fault(Place place, std::string message, std::string fix, std::string_view evidence);
bool looks_pasted(std::string_view input);
Fault too_large(const std::string& path, const Place& place, size_t limit);
// In quotes, and cut short if it is long.
std::string excerpt(std::string_view input);

// Reads files and those they include, refusing loops and more than a real configuration could hold.
class Sources {
 public:
  using Parse = std::function<std::optional<Fault>(std::string_view content)>;

  struct File {
    std::string path;
    bool has_byte_order_mark = false;
  };

  // With a `copy_folder`, the files are a copy of some node's. An absolute path is then looked up in the
  // copy, by its longest tail that exists there, and never in this machine's /etc.
  explicit Sources(std::string copy_folder = "") : copy_folder_(std::move(copy_folder)) {}
  bool is_copy() const { return !copy_folder_.empty(); }

  // The path of `name`, which is relative to `folder` unless it is absolute.
  std::string locate(std::string_view name, std::string_view folder) const;
  // Gives the file's content, without any byte order mark, to `parse`, which may call this again. A file that
  // cannot be read is a fault at `included_at`.
  std::optional<Fault> read(const std::string& path, const Place& included_at, const Parse& parse);
  // Whether a loop or a limit has been met, after which there is no sense in reading on.
  bool refused() const { return refused_; }
  const std::vector<File>& files() const { return files_; }

  // Records a part of the configuration that a reader had to leave out.
  void leave_out(Fault gap) { gaps_.push_back(std::move(gap)); }
  const std::vector<Fault>& gaps() const { return gaps_; }

 private:
  std::optional<Fault> refuse(Fault fault);

  std::string copy_folder_;
  std::vector<std::pair<dev_t, ino_t>> open_;
  std::vector<File> files_;
  std::vector<Fault> gaps_;
  size_t bytes_read_ = 0;
  bool refused_ = false;
};

// Whether there is surely nothing at `path`, as opposed to something that this user may not see.
bool is_absent(const std::string& path);
// The folder that holds `path`; "." for a bare name.
std::string folder_of(std::string_view path);
// `name` inside `folder`, with no leading "./".
std::string path_in(std::string_view folder, std::string_view name);

}  // namespace gpufence
