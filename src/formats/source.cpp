#include "formats/source.h"

#include <sys/stat.h>

#include <array>

#include "base/files.h"
#include "base/text.h"

namespace gpufence {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr size_t kMaxFiles = 20000;
constexpr size_t kMaxDepth = 32;
constexpr size_t kExcerptBytes = 60;

struct PasteMark {
  std::string_view bytes;
  const char* name;
  const char* fix;
};

constexpr const char* kStraighten = "replace the curly quotes with straight ones (\")";
constexpr const char* kUnescape = "replace each HTML entity with the character it stands for";
constexpr std::array<PasteMark, 11> kPasteMarks{{
    {"\u201c", "curly quotes", kStraighten},
    {"\u201d", "curly quotes", kStraighten},
    {"\u2018", "curly quotes", kStraighten},
    {"\u2019", "curly quotes", kStraighten},
    {"\u00a0", "a no-break space", "retype the spaces on this line"},
    {"\u200b", "a zero-width space", "retype this line"},
    {"\u2013", "a typographic dash", "replace the dash with -"},
    {"\u2014", "a typographic dash", "replace the dash with -"},
    {"&quot;", "HTML entities", kUnescape},
    {"&#91;", "HTML entities", kUnescape},
    {"```", "a Markdown code fence", "remove the ``` lines"},
}};

Fault unreadable(const Place& place, std::string message, std::string fix) {
  return {place, std::move(message), std::move(fix), Fault::Kind::unreadable};
}

}  // namespace

Error Fault::as_error() const {
  const std::string where = place.line == 0 ? "" : text("{}:{}: ", place.file, place.line);
  return Error{where + message}.hint(fix);
}

Fault syntax_fault(Place place, std::string message, std::string fix, std::string_view evidence) {
  for (const PasteMark& mark : kPasteMarks) {
    if (!has_text(evidence, mark.bytes)) continue;
    return {std::move(place),
            text("{}; the line has {}, as text pasted from a web page does", message, mark.name), mark.fix};
  }
  return {std::move(place), std::move(message), std::move(fix)};
}

std::string excerpt(std::string_view input) {
  if (input.size() <= kExcerptBytes) return text("'{}'", input);
  size_t length = kExcerptBytes;
  while (length > 0 && (static_cast<unsigned char>(input[length]) & 0xc0) == 0x80) --length;
  return text("'{}...'", input.substr(0, length));
}

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string path_in(std::string_view folder, std::string_view name) {
  if (folder == ".") return std::string(name);
  return text("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

std::string Sources::locate(std::string_view name, std::string_view folder) const {
  if (!name.starts_with('/')) return path_in(folder, name);
  if (copy_folder_.empty() || name.starts_with(copy_folder_ + "/")) return std::string(name);
  std::string path;
  for (size_t slash = 0; slash != std::string_view::npos; slash = name.find('/', slash + 1)) {
    path = path_in(copy_folder_, name.substr(slash + 1));
    if (exists(path)) break;
  }
  return path;
}

std::optional<Fault> Sources::read(const std::string& path, const Place& included_at, const Parse& parse) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    const bool absent = errno == ENOENT || errno == ENOTDIR;
    std::string message = fail_errno("cannot read {}", path).message;
    if (!absent) return unreadable(included_at, message, "run this as a user who can read that file");
    if (!copy_folder_.empty())
      return unreadable(included_at, message, "copy that file here too, or correct its name");
    return Fault{included_at, message, "create that file, or correct its name"};
  }
  if (!S_ISREG(status.st_mode) && !S_ISCHR(status.st_mode)) {
    return Fault{included_at, text("{} is not a regular file", path), "name a file"};
  }
  const std::pair identity(status.st_dev, status.st_ino);
  if (contains(open_, identity)) {
    refused_ = true;
    return Fault{included_at, text("include loop: {} is already being read", path), "remove this include"};
  }
  if (open_.size() >= kMaxDepth || ++files_read_ > kMaxFiles) {
    refused_ = true;
    return Fault{included_at, text("too many includes: more than {} deep or {} in all", kMaxDepth, kMaxFiles),
                 "include each file once"};
  }
  const size_t room = kMaxBytes - bytes_read_;
  if (static_cast<size_t>(status.st_size) > room) {
    refused_ = true;
    return unreadable(included_at,
                      text("{} is too large: the limit is {} MiB with all includes", path, kMaxBytes >> 20),
                      "check that this is the right file");
  }
  // A device is never opened: the only one that makes sense here is /dev/null, linked to switch a file off.
  const Result<std::string> content = S_ISCHR(status.st_mode) ? std::string() : read_file(path, room);
  if (!content)
    return unreadable(included_at, content.error().message, "run this as a user who can read that file");
  if (content->starts_with("\xff\xfe") || content->starts_with("\xfe\xff")) {
    return Fault{{path, 1}, "the file is saved as UTF-16", "save it as UTF-8"};
  }
  bytes_read_ += content->size();
  open_.push_back(identity);
  std::optional<Fault> fault = parse(*content);
  open_.pop_back();
  return fault;
}

}  // namespace gpufence
