#include "monitor/raise_guard.h"

#include <sys/mount.h>

#include "base/files.h"
#include "base/installation.h"
#include "base/json.h"
#include "fence/bpf.h"
#include "fence/cgroup_tree.h"
#include "holds/guard.h"
#include "holds/guard_table.h"
#include "monitor/guard_program.h"
#include "node/guard_notice.h"

namespace gpufence {
namespace {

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

Result<uint32_t> id_of(const Fd& map) {
  bpf_map_info info{};
  bpf_attr request = blank_request();
  request.info.bpf_fd = map.get();
  request.info.info = address_of(&info);
  request.info.info_len = sizeof info;
  if (bpf(BPF_OBJ_GET_INFO_BY_FD, request) != 0) return fail_errno("cannot examine the guard's map");
  return info.id;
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

}  // namespace

Result<void> raise_guard(const Site& site) {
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

  const Json earlier = site.ledger.beside().read(kGuardNoticeName).value_or({});
  Json notice{{"map", TRY(id_of(map))},
              {"monitor", TRY(own_program())},
              {"tells_cgroups", abilities.tells_cgroups},
              {"tells_processes", abilities.tells_processes}};
  // The earlier guard closes the same GPUs until it is detached.
  notice["closed"] = list_at(earlier, "closed");
  TRY(fill_guard(site, notice));
  if (Result<void> attached = replace_program(top.get(), *program); !attached) {
    // No notice may tell of a guard that is not there.
    TRY(earlier.is_null() ? site.ledger.beside().remove(kGuardNoticeName)
                          : site.ledger.beside().write(kGuardNoticeName, earlier));
    return attached;
  }
  TRY(replace_program(TRY(make_cgroup(top.get(), kContainersCgroup + 1)).get(),
                      TRY(load_guard_program(map, abilities, false))));
  // Release 0.1 copies the nearest program into each fence that it sets. An empty map makes such a copy
  // harmless.
  return empty_guard(earlier);
}

Result<void> lift_guard(const Ledger& ledger) {
  const Ledger::Lock lock = TRY(ledger.lock());
  TRY(empty_guard(ledger.beside().read(kGuardNoticeName).value_or({})));
  const Fd top = TRY(open_top(ledger));
  for (const char* name : {".", kContainersCgroup + 1}) {
    if (const Result<Fd> cgroup = open_directory(name, top.get()))
      TRY(detach_all(cgroup->get(), TRY(programs_named(cgroup->get(), kGuardProgramName))));
  }
  return ledger.beside().remove(kGuardNoticeName);
}

}  // namespace gpufence
