#include "holds/ledger.h"

#include <sys/file.h>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace gpufence {
namespace {

Result<std::string> record_name(const std::string& kind, const std::string& id) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-[]@";
  const std::string name = text("{}-{}", kind, id);
  if (id.empty() || name.size() > 195 || name.find_first_not_of(kPlain) != std::string::npos)
    return fail("'{}' is not a job id", id).with_code(EINVAL);
  return name;
}

Result<Hold> read_hold(const Store& store, const std::string& name) {
  Result<Hold> hold = decode_hold(TRY(store.read(name)));
  if (!hold) return hold.take_error().context(text("the record {} is damaged", store.path_of(name)));
  if (record_name(hold->kind, hold->id).value_or("") != name)
    return fail("the record {} names another holder", store.path_of(name));
  return hold;
}

}  // namespace

Result<Ledger::Listing> read_holds(const Store& store, const std::string& kind) {
  Ledger::Listing listing;
  const std::vector<std::string> names = TRY(store.names());
  for (const std::string& name : names) {
    if (!kind.empty() && !name.starts_with(kind + "-")) continue;
    Result<Hold> hold = read_hold(store, name);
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

std::string Ledger::path_of(const std::string& kind, const std::string& id) const {
  return holds_.path_of(text("{}-{}", kind, id));
}

Result<std::optional<Hold>> Ledger::find(const std::string& kind, const std::string& id) const {
  Result<Hold> hold = read_hold(holds_, TRY(record_name(kind, id)));
  if (!hold && hold.error().code == ENOENT) return std::optional<Hold>();
  return std::optional(TRY(std::move(hold)));
}

Result<Ledger::Listing> Ledger::list(const std::string& kind) const {
  Listing listing = TRY(read_holds(holds_, kind));
  // These say nothing against the record, and its GPUs must not look free.
  for (const Error& error : listing.damaged) {
    if (contains(std::initializer_list<int>{EIO, EINTR, ENOMEM, EMFILE, ENFILE}, error.code)) return error;
  }
  return listing;
}

Result<Ledger::Lock> Ledger::lock() const {
  if (Lock held = lock_.lock()) return held;
  TRY(make_directories(beside_.folder(), 0755));
  const Lock held = std::make_shared<const Fd>(
      TRY(open_file(beside_.folder() + "/ledger.lock", O_RDWR | O_CREAT | O_NOFOLLOW)));
  if (TEMP_FAILURE_RETRY(flock(held->get(), LOCK_EX)) != 0) return fail_errno("cannot lock the ledger");
  lock_ = held;
  return held;
}

Result<void> Ledger::write(const Hold& hold) const {
  return holds_.write(TRY(record_name(hold.kind, hold.id)), encode_hold(hold));
}

Result<void> Ledger::remove(const std::string& kind, const std::string& id) const {
  return holds_.remove(TRY(record_name(kind, id)));
}

}  // namespace gpufence
