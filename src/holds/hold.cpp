#include "holds/hold.h"

#include <array>

#include "base/json.h"
#include "base/store.h"

namespace gpufence {
namespace {

constexpr std::array<std::string_view, 3> kSpeakers{"user", "service", "scheduler"};

}  // namespace

Json encode_hold(const Hold& hold) {
  return {{"kind", hold.kind},
          {"id", hold.id},
          {"uid", hold.uid},
          {"job", hold.job},
          {"gpus", hold.gpus},
          {"uuids", hold.uuids},
          {"positions", hold.positions},
          {"said_by", kSpeakers[static_cast<size_t>(hold.said_by)]},
          {"since", hold.since},
          {"cgroup", hold.cgroup.path},
          {"cgroup_version", hold.cgroup.version == CgroupVersion::v1 ? 1 : 2},
          {"fence", hold.fence},
          {"containers", hold.containers.path},
          {"cgroup_ids", hold.cgroup_ids},
          {"pid", hold.leader.pid},
          {"start_tick", hold.leader.start_tick},
          {"mark", hold.mark},
          {"name", hold.name},
          {"until", hold.until},
          {"memory", hold.memory},
          {"ended_by", hold.ended_by}};
}

Result<Hold> decode_hold(const Json& record) {
  const int64_t uid = integer_in(member(record, "uid")).value_or(-1);
  const std::optional<std::vector<std::string>> gpus = strings_in(member(record, "gpus"));
  if (uid < 0 || uid >= UINT32_MAX || !gpus) return fail("it has no uid or no list of GPUs");
  Hold hold{.kind = text_at(record, "kind"),
            .id = text_at(record, "id"),
            .uid = static_cast<uid_t>(uid),
            .job = text_at(record, "job"),
            .gpus = *gpus,
            .since = number_at(record, "since"),
            .uuids = list_at(record, "uuids"),
            .cgroup = {CgroupVersion::v2, text_at(record, "cgroup")},
            .fence = text_at(record, "fence"),
            .containers = {CgroupVersion::v2, text_at(record, "containers")},
            .leader = {static_cast<pid_t>(number_at(record, "pid")), number_at(record, "start_tick")},
            .mark = static_cast<uint64_t>(number_at(record, "mark")),
            .name = text_at(record, "name"),
            .until = number_at(record, "until"),
            .memory = static_cast<uint64_t>(number_at(record, "memory")),
            .ended_by = text_at(record, "ended_by")};
  for (const SaidBy speaker : {SaidBy::service, SaidBy::scheduler}) {
    if (text_at(record, "said_by") == kSpeakers[static_cast<size_t>(speaker)]) hold.said_by = speaker;
  }
  // A record of release 0.1 has only the fence to tell by.
  if (integer_in(member(record, "cgroup_version")).value_or(hold.fence == "cgroup1" ? 1 : 2) == 1)
    hold.cgroup.version = CgroupVersion::v1;
  for (const Json& id : member(record, "cgroup_ids")) hold.cgroup_ids.push_back(integer_in(id).value_or(0));
  for (const Json& position : member(record, "positions"))
    hold.positions.push_back(static_cast<unsigned>(integer_in(position).value_or(-1)));
  return hold;
}

}  // namespace gpufence
