#include "holds/guard.h"

#include "base/json.h"
#include "base/random.h"
#include "base/text.h"
#include "fence/bpf.h"
#include "holds/guard_table.h"
#include "node/guard_notice.h"

namespace gpufence {
namespace {

using Entries = std::map<GuardKey, uint32_t>;

// The code is ENOENT where the guard has gone.
Result<Fd> map_in(const Json& notice) {
  bpf_attr request = blank_request();
  request.map_id = static_cast<uint32_t>(number_at(notice, "map"));
  Fd map(static_cast<int>(bpf(BPF_MAP_GET_FD_BY_ID, request)));
  if (!map) return fail_errno("cannot open the guard's map");
  return map;
}

bool ask_map(bpf_cmd command, const Fd& map, const GuardKey* key, const void* value) {
  bpf_attr request = blank_request();
  request.map_fd = map.get();
  request.key = address_of(key);
  request.value = address_of(value);  // or the next key
  return bpf(command, request) == 0;
}

// Whoever may open a GPU both before and after can do so at every moment in between: the keys that open come
// before those that close, and go after them.
Result<void> fill(const Fd& map, const Entries& wanted) {
  std::vector<GuardKey> present;
  for (GuardKey key; ask_map(BPF_MAP_GET_NEXT_KEY, map, present.empty() ? nullptr : &present.back(), &key);)
    present.push_back(key);
  if (errno != ENOENT) return fail_errno("cannot read the guard's map");
  std::sort(present.begin(), present.end());
  for (auto entry = wanted.rbegin(); entry != wanted.rend(); ++entry) {
    const bool is_there =
        entry->second <= 1 && std::binary_search(present.begin(), present.end(), entry->first);
    if (!is_there && !ask_map(BPF_MAP_UPDATE_ELEM, map, &entry->first, &entry->second))
      return fail_errno("cannot change the guard's map");
  }
  for (const GuardKey& key : present) {
    if (!wanted.contains(key) && !ask_map(BPF_MAP_DELETE_ELEM, map, &key, nullptr))
      return fail_errno("cannot change the guard's map");
  }
  return {};
}

// The notice names a GPU for as long as it may be closed, and a new stamp tells a reader to look again.
Result<void> publish(const Ledger& ledger, Json& notice, const std::vector<std::string>& closed) {
  if (list_at(notice, "closed") == closed && notice.contains("stamp")) return {};
  notice["closed"] = closed;
  notice["stamp"] = text("{:016x}", TRY(random_number()));
  return ledger.beside().write(kGuardNoticeName, notice);
}

}  // namespace

Result<void> fill_guard(const Site& site, Json notice) {
  const Result<Fd> map = map_in(notice);
  if (!map) return map.error().code == ENOENT ? Result<void>() : map.error();
  const GuardTable table =
      make_guard_table(site.node, site.config, TRY(site.ledger.list()).holds, TRY(read_observed(site.ledger)),
                       is_true_at(notice, "tells_processes"));
  std::vector<std::string> meanwhile = list_at(notice, "closed");
  for (const std::string& address : table.closed) {
    if (!contains(meanwhile, address)) meanwhile.push_back(address);
  }
  TRY(publish(site.ledger, notice, meanwhile));
  TRY(fill(*map, table.entries));
  return meanwhile.size() == table.closed.size() ? Result<void>()
                                                 : publish(site.ledger, notice, table.closed);
}

Result<void> empty_guard(const Json& notice) {
  const Result<Fd> map = map_in(notice);
  return map ? fill(*map, {}) : Result<void>();
}

Result<void> follow_ledger(const Site& site) {
  const Ledger::Lock lock = TRY(site.ledger.lock());
  Result<Json> notice = site.ledger.beside().read(kGuardNoticeName);
  if (!notice && notice.error().code == ENOENT) return {};
  return fill_guard(site, TRY(std::move(notice)));
}

}  // namespace gpufence
