#include "formats/source.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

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

constexpr const char* kReadAsAnother = "run this as a user who can read that file";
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

Fault too_large(const std::string& path, const Place& place, size_t limit) {
  return unreadable(place, text("{} is too large: the limit is {} MiB", path, limit >> 20),
                    "check that this is the right file");
}

bool looks_pasted(std::string_view input) {
  return std::any_of(kPasteMarks.begin(), kPasteMarks.end(),
                     [&](const PasteMark& mark) { return has_text(input, mark.bytes); });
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

bool is_absent(const std::string& path) {
  return access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

std::string Sources::locate(std::string_view name, std::string_view folder) const {
  if (!name.starts_with('/')) return path_in(folder, name);
  while (name.size() > 1 && name.ends_with('/')) name.remove_suffix(1);
  if (!is_copy() || name.starts_with(copy_folder_ + "/")) return std::string(name);
  for (size_t slash = 0; slash != std::string_view::npos; slash = name.find('/', slash + 1)) {
    for (const std::string_view base : {folder, std::string_view(copy_folder_)}) {
      std::string path = path_in(base, name.substr(slash + 1));
      struct stat status {};
      // a.conf may well include /shared/a.conf, and that is not itself.
      if (stat(path.c_str(), &status) == 0 && !contains(open_, std::pair(status.st_dev, status.st_ino)))
        return path;
    }
  }
  const bool is_here = !name.starts_with("/etc/") && exists(std::string(name));
  return is_here ? std::string(name) : path_in(folder, base_name(name));
}

std::optional<Fault> Sources::refuse(Fault fault) {
  refused_ = true;
  return fault;
}

std::optional<Fault> Sources::read(const std::string& path, const Place& included_at, const Parse& parse) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    const std::string message = fail_errno("cannot read {}", path).message;
    if (!is_absent(path)) return unreadable(included_at, message, kReadAsAnother);
    return Fault{included_at, message, "put that file there, or correct its name"};
  }
  // A link to /dev/null switches a file off.
  const bool is_null = S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3);
  if (!S_ISREG(status.st_mode) && !is_null) {
    return Fault{included_at, text("{} is not a regular file", path), "name a file"};
  }
  const std::pair identity(status.st_dev, status.st_ino);
  if (contains(open_, identity)) {
    return refuse({included_at, text("include loop: {} is already being read", path), "remove this include"});
  }
  if (open_.size() >= kMaxDepth || files_.size() >= kMaxFiles) {
    return refuse({included_at,
                   text("too many includes: more than {} deep or {} in all", kMaxDepth, kMaxFiles),
                   "include each file once"});
  }
  const size_t room = kMaxBytes - bytes_read_;
  if (static_cast<size_t>(status.st_size) > room) {
    return refuse(too_large(path, included_at, kMaxBytes));
  }
  const Result<std::string> content = is_null ? std::string() : read_file(path, room);
  if (!content) return unreadable(included_at, content.error().message, kReadAsAnother);
  if (content->find('\0') != std::string::npos) {
    return Fault{{path, 1}, "the file holds a zero byte, so it is not UTF-8 text", "save it as UTF-8"};
  }
  const std::string_view body = without_bom(*content);
  // JSON alone does not care about lines. Elsewhere a comment at the top would hide the whole file.
  if (!has_text(body, "\n") && has_text(trim(body), "\r") && !trim(body).starts_with('{')) {
    return Fault{{path, 1},
                 "the lines end with a carriage return alone, so the file is read as one line",
                 "save it with Unix line ends"};
  }
  files_.push_back({path, body.size() != content->size()});
  bytes_read_ += content->size();
  open_.push_back(identity);
  std::optional<Fault> fault = parse(body);
  open_.pop_back();
  return fault;
}

}  // namespace gpufence
