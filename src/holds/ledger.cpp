#include "holds/ledger.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "base/trust.h"

namespace gpufence {
namespace {

constexpr int kSchema = 1;
constexpr size_t kSizeLimit = size_t{1} << 20;

Result<std::string> file_name(const std::string& kind, const std::string& id) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           has_text("._-[]@", {&c, 1});
  };
  const std::string name = text("{}-{}.json", kind, id);
  if (id.empty() || name.size() > 200 || !std::all_of(name.begin(), name.end(), is_plain)) {
    return fail("'{}' is not a job id", id).with_code(EINVAL);
  }
  return name;
}

Result<Hold> parse_hold(std::string_view content) {
  const Json record = TRY(parse_json(content));
  if (integer_in(member(record, "schema")) != kSchema) return fail("its schema is not {}", kSchema);
  const auto string = [&](const char* key) { return string_in(member(record, key)).value_or(""); };
  const int64_t uid = integer_in(member(record, "uid")).value_or(-1);
  if (uid < 0 || uid >= UINT32_MAX || !member(record, "gpus").is_array()) {
    return fail("it has no uid or no list of GPUs");
  }
  Hold hold{string("kind"),   string("id"),   static_cast<uid_t>(uid), string("job"), {},
            string("cgroup"), string("fence")};
  for (const Json& gpu : member(record, "gpus")) {
    if (!string_in(gpu)) return fail("a GPU in it is not an address");
    hold.gpus.push_back(*string_in(gpu));
  }
  hold.uuids = strings_in(member(record, "uuids")).value_or(hold.uuids);
  for (const Json& position : member(record, "positions"))
    hold.positions.push_back(static_cast<unsigned>(integer_in(position).value_or(-1)));
  hold.from_scheduler = string("said_by") == "scheduler";
  hold.since = integer_in(member(record, "since")).value_or(0);
  return hold;
}

Result<Hold> read_hold(int directory, const std::string& folder, const std::string& name) {
  const std::string path = text("{}/{}", folder, name);
  Result<Hold> hold = parse_hold(TRY(read_trusted(directory, folder, name, kSizeLimit)));
  if (!hold) return hold.take_error().context(text("the record {} is damaged", path));
  if (file_name(hold->kind, hold->id).value_or("") != name)
    return fail("the record {} names another holder", path);
  return hold;
}

}  // namespace

std::string Ledger::path_of(const std::string& kind, const std::string& id) const {
  return text("{}/{}-{}.json", folder_, kind, id);
}

Result<std::optional<Hold>> Ledger::find(const std::string& kind, const std::string& id) const {
  const std::string name = TRY(file_name(kind, id));
  Result<Fd> directory = open_trusted(folder_);
  Result<Hold> hold = directory ? read_hold(directory->get(), folder_, name) : directory.take_error();
  if (!hold && hold.error().code == ENOENT) return std::optional<Hold>();
  return std::optional(TRY(std::move(hold)));
}

Result<Ledger::Listing> Ledger::list(const std::string& kind) const {
  Listing listing;
  Result<Fd> opened = open_trusted(folder_);
  if (!opened && opened.error().code == ENOENT) return listing;
  const Fd directory = TRY(std::move(opened));
  const std::vector<std::string> names = TRY(names_in(".", directory.get()));
  for (const std::string& name : names) {
    if (name.starts_with('.') || (!kind.empty() && !name.starts_with(kind + "-"))) continue;
    Result<Hold> hold = read_hold(directory.get(), folder_, name);
    if (hold) {
      listing.holds.push_back(hold.take());
    } else if (hold.error().code != ENOENT) {
      listing.damaged.push_back(hold.take_error());
    }
  }
  std::stable_sort(listing.holds.begin(), listing.holds.end(), [](const Hold& a, const Hold& b) {
    return std::pair(a.since, a.id.size()) < std::pair(b.since, b.id.size());
  });
  return listing;
}

Result<void> Ledger::write(const Hold& hold) const {
  const std::string name = TRY(file_name(hold.kind, hold.id));
  TRY(make_directories(folder_, 0755));
  const Fd directory = TRY(open_trusted(folder_));
  const Json record{{"schema", kSchema},   {"kind", hold.kind},
                    {"id", hold.id},       {"uid", hold.uid},
                    {"job", hold.job},     {"gpus", hold.gpus},
                    {"uuids", hold.uuids}, {"cgroup", hold.cgroup},
                    {"fence", hold.fence}, {"said_by", hold.from_scheduler ? "scheduler" : "user"},
                    {"since", hold.since}, {"positions", hold.positions}};
  if (auto written = replace_file(directory.get(), name, one_line(record) + "\n", 0644); !written) {
    return written.take_error().context(folder_);
  }
  return {};
}

Result<void> Ledger::remove(const std::string& kind, const std::string& id) const {
  const std::string name = TRY(file_name(kind, id));
  const std::string path = text("{}/{}", folder_, name);
  if (unlink(path.c_str()) != 0 && errno != ENOENT) return fail_errno("cannot remove {}", path);
  return {};
}

}  // namespace gpufence
