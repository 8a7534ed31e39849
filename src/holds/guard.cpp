#include "holds/guard.h"

#include <sys/mount.h>

#include "base/files.h"
#include "base/json.h"
#include "base/random.h"
#include "fence/bpf.h"
#include "fence/cgroup_tree.h"
#include "holds/guard_program.h"
#include "holds/guard_table.h"
#include "node/guard_notice.h"

namespace gpufence {
namespace {

using Entries = std::map<GuardKey, uint32_t>;

Result<Fd> make_map() {
  constexpr uint32_t kMostEntries = 1 << 16;
  bpf_attr request = blank_request();
  request.map_type = BPF_MAP_TYPE_LPM_TRIE;
  request.key_size = sizeof(GuardKey);
  request.value_size = sizeof(uint32_t);
  request.max_entries = kMostEntries;
  request.map_flags = BPF_F_NO_PREALLOC;
  kGuardProgramName.copy(request.map_name, BPF_OBJ_NAME_LEN - 1);
  return make_bpf_object(BPF_MAP_CREATE, request, "the guard's map");
}

// The code is ENOENT where the guard has gone.
Result<Fd> map_in(const Json& notice) {
  bpf_attr request = blank_request();
  request.map_id = static_cast<uint32_t>(number_at(notice, "map"));
  Fd map(static_cast<int>(bpf(BPF_MAP_GET_FD_BY_ID, request)));
  if (!map) return fail_errno("cannot open the guard's map");
  return map;
}

Result<uint32_t> id_of(const Fd& map) {
  bpf_map_info info{};
  bpf_attr request = blank_request();
  request.info.bpf_fd = map.get();
  request.info.info = address_of(&info);
  request.info.info_len = sizeof info;
  if (bpf(BPF_OBJ_GET_INFO_BY_FD, request) != 0) return fail_errno("cannot examine the guard's map");
  return info.id;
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

Result<GuardTable> table_for(const Site& site, const Json& notice) {
  return make_guard_table(site.node, site.config, TRY(site.ledger.list()).holds,
                          TRY(read_observed(site.ledger)), is_true_at(notice, "tells_processes"));
}

// Where `devices` is a v1 controller, cgroup v2 need not be mounted. It is left so, for a mount would make
// every fence a v2 one.
Result<Fd> open_top(const Ledger& ledger) {
  Result<Fd> top = open_cgroup({CgroupVersion::v2, "/"});
  if (top || top.error().code != ENODEV) return top;
  const std::string folder = ledger.beside().folder() + "/cgroup2";
  TRY(make_directories(folder, 0700));
  if (mount("cgroup2", folder.c_str(), "cgroup2", 0, nullptr) != 0)
    return fail_errno("cannot mount cgroup v2");
  top = open_directory(folder);
  umount2(folder.c_str(), MNT_DETACH);
  return top;
}

Result<void> detach_all(int cgroup, const std::vector<uint32_t>& programs) {
  for (const uint32_t id : programs) TRY(detach_program(cgroup, id));
  return {};
}

Result<void> replace_program(int cgroup, const Fd& program) {
  const std::vector<uint32_t> earlier = TRY(programs_named(cgroup, kGuardProgramName));
  TRY(attach_program(cgroup, program));
  return detach_all(cgroup, earlier);
}

// Release 0.1 copies the nearest program into each fence that it sets, and an empty map makes such a copy
// harmless.
Result<void> empty_map_in(const Result<Json>& notice) {
  const Result<Fd> map = notice ? map_in(*notice) : Error{};
  return map ? fill(*map, {}) : Result<void>();
}

}  // namespace

Result<void> raise_guard(const Site& site, const std::string& monitor) {
  const Ledger::Lock lock = TRY(site.ledger.lock());
  const Fd top = TRY(open_top(site.ledger));
  const Fd map = TRY(make_map());
  GuardAbilities abilities;
  Result<Fd> program = Error{};
  for (const GuardAbilities trial :
       {GuardAbilities{true, true}, {true, false}, {false, true}, {false, false}}) {
    if (!program) program = load_guard_program(map, abilities = trial, true);
  }
  if (!program) return program.take_error();

  const Result<Json> earlier = site.ledger.beside().read(kGuardNoticeName);
  Json notice{{"map", TRY(id_of(map))},
              {"monitor", monitor},
              {"tells_cgroups", abilities.tells_cgroups},
              {"tells_processes", abilities.tells_processes}};
  const GuardTable table = TRY(table_for(site, notice));
  TRY(fill(map, table.entries));
  TRY(publish(site.ledger, notice, table.closed));
  TRY(replace_program(top.get(), *program));
  TRY(empty_map_in(earlier));
  return replace_program(TRY(make_cgroup(top.get(), kContainersCgroup + 1)).get(),
                         TRY(load_guard_program(map, abilities, false)));
}

Result<void> lift_guard(const Ledger& ledger) {
  const Ledger::Lock lock = TRY(ledger.lock());
  TRY(empty_map_in(ledger.beside().read(kGuardNoticeName)));
  const Fd top = TRY(open_top(ledger));
  for (const char* name : {".", kContainersCgroup + 1}) {
    if (const Result<Fd> cgroup = open_directory(name, top.get()))
      TRY(detach_all(cgroup->get(), TRY(programs_named(cgroup->get(), kGuardProgramName))));
  }
  return ledger.beside().remove(kGuardNoticeName);
}

Result<void> follow_ledger(const Site& site) {
  const Ledger::Lock lock = TRY(site.ledger.lock());
  Result<Json> notice = site.ledger.beside().read(kGuardNoticeName);
  const Result<Fd> map = notice ? map_in(*notice) : notice.take_error();
  if (!map) return map.error().code == ENOENT ? Result<void>() : map.error();
  const GuardTable table = TRY(table_for(site, *notice));
  std::vector<std::string> meanwhile = list_at(*notice, "closed");
  for (const std::string& address : table.closed) {
    if (std::find(meanwhile.begin(), meanwhile.end(), address) == meanwhile.end())
      meanwhile.push_back(address);
  }
  TRY(publish(site.ledger, *notice, meanwhile));
  TRY(fill(*map, table.entries));
  return meanwhile.size() == table.closed.size() ? Result<void>()
                                                 : publish(site.ledger, *notice, table.closed);
}

}  // namespace gpufence
