#include "schedulers/gridengine/spooled_job.h"

#include <bit>

#include "base/files.h"

namespace gpufence::gridengine {
namespace {

// A record is the values of its fields, in order: numbers are big-endian, and texts end in a NUL. A list or
// an object brings the types of its fields along. Here a type is a letter: (n)umber, (w)ide number, (t)ext,
// (l)ist, (o)bject, or '-' for one that takes no room.
constexpr std::string_view kLetterOfType = "??wn??n?tlo-tw";
constexpr uint64_t kFormat = 0x10020000;
constexpr uint64_t kFieldsOfJob = 85;
// The job itself brings no types. These lie between its number and its hard requests.
constexpr std::string_view kBeforeRequests = "tnllllllttttttntnnntntnttnnnnnlnlllntonnllln";
// Name, shortcut, type, value as text, value, relation, how it is counted, and the rest.
constexpr std::string_view kRequest = "ttntwnntntwnnnt";
constexpr int kDeepestNesting = 8;

// After a fault every read gives nothing, so that the caller asks once, at the end.
class Unpacker {
 public:
  explicit Unpacker(std::string_view content) : rest_(content) {}

  bool is_sound() const { return is_sound_; }
  void require(bool holds) { is_sound_ = is_sound_ && holds; }

  uint64_t number(size_t bytes = 4) {
    uint64_t value = 0;
    for (const char byte : take(bytes)) value = value << 8U | static_cast<unsigned char>(byte);
    return value;
  }

  std::string_view text() {
    const std::string_view value = take(rest_.find('\0'));
    take(1);
    return value;
  }

  // Its state, then a bit for each field that has changed.
  void start_record(size_t fields) {
    constexpr uint64_t kOutsideAnyList = 1;
    if (number() == kOutsideAnyList) types();
    require(number() == fields);
    take((fields + 7) / 8);
  }

  struct List {
    uint64_t length = 0;
    std::string types;
  };
  List start_list() {
    if (number() == 0) return {};
    const uint64_t length = number();
    skip("tn");  // its name, and whether it has changed
    return {length, types()};
  }

  void skip(std::string_view fields, int depth = 0) {
    require(depth <= kDeepestNesting);
    for (const char type : fields) {
      if (!is_sound_) return;
      if (type == 'n' || type == 'w') take(type == 'n' ? 4 : 8);
      if (type == 't') text();
      if (type == 'l') skip_records(start_list(), depth);
      if (type == 'o' && number() != 0) skip_records({1, types()}, depth);
    }
  }

 private:
  std::string_view take(size_t bytes) {
    require(bytes <= rest_.size());
    if (!is_sound_) return {};
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::string types() {
    std::string letters;
    for (uint64_t left = number(); left > 0 && is_sound_; --left) {
      number();  // the field's id
      const uint64_t type = number() & 0xffU;
      letters += type < kLetterOfType.size() ? kLetterOfType[type] : '?';
      require(letters.back() != '?');
    }
    return letters;
  }

  void skip_records(const List& list, int depth) {
    for (uint64_t left = list.length; left > 0 && is_sound_; --left) {
      start_record(list.types.size());
      skip(list.types, depth + 1);
    }
  }

  std::string_view rest_;
  bool is_sound_ = true;
};

}  // namespace

Result<std::vector<ResourceRequest>> parse_spooled_job(std::string_view content, uint32_t job) {
  Unpacker input(content);
  input.require(input.number(8) == kFormat);
  input.start_record(kFieldsOfJob);
  input.require(input.number() == job);
  input.skip(kBeforeRequests);

  const Unpacker::List list = input.start_list();
  input.require(list.length == 0 || list.types == kRequest);
  std::vector<ResourceRequest> requests;
  while (requests.size() < list.length && input.is_sound()) {
    ResourceRequest& request = requests.emplace_back();
    input.start_record(kRequest.size());
    request.name = input.text();
    input.skip("tnt");
    request.amount = std::bit_cast<double>(input.number(8));
    input.skip("n");
    request.counted = static_cast<ResourceRequest::Counted>(input.number());
    input.skip(kRequest.substr(7));
  }
  if (!input.is_sound()) return fail("sge_execd's copy of job {} is not in Son of Grid Engine's layout", job);
  return requests;
}

Result<std::vector<ResourceRequest>> read_spooled_job(std::string_view spool, const Seat& seat) {
  const std::string path = text("{}/jobs/{:02}/{:04}/{:04}.{}", spool, seat.job / 100'000'000,
                                seat.job / 10'000 % 10'000, seat.job % 10'000, seat.task);
  return parse_spooled_job(TRY(read_file(path)), seat.job);
}

}  // namespace gpufence::gridengine
