#include "base/json.h"
#include "cli/draining.h"
#include "cli/output.h"
#include "holds/calendar.h"
#include "launch/drains.h"

namespace gpufence::cli {
namespace {

Result<int> resume(const Arguments& arguments) {
  const Draining chosen = TRY(gpus_to_drain("resume", arguments));
  const Node& node = chosen.node;
  const Store drains = calendar_of(kDrain);
  for (const GpuRef& ref : chosen.gpus) {
    std::vector<GpuRef> parts = node.smallest_parts({ref});
    parts.push_back(ref);
    bool was_drained = false;
    for (const GpuRef& part : parts) {
      const std::string name = Hold{.kind = kDrain, .id = drain_id(node.address_of(part))}.record_name();
      Result<Json> drain = drains.read(name);
      if (!drain && drain.error().code == ENOENT) continue;
      if (!drain) return drain.take_error().hint("look at that file, remove it, and try again");
      TRY(drains.remove(name));
      was_drained = true;
    }
    if (const std::optional<Error> still = drain_of(node, ref, read_drains()))
      return Error(*still).hint("resume the whole GPU");
    TRY(print(was_drained ? text("resumed {}\n", node.describe(ref))
                          : text("{} was not drained\n", node.describe(ref))));
  }
  tell_service_of_drains();
  return 0;
}

}  // namespace

const Command& resume_command() {
  static const Command kCommand{"resume",
                                Purpose::administer,
                                "Bring drained GPUs back into use",
                                "IDS",
                                {},
                                "It undoes 'gpufence drain', and needs root.",
                                resume,
                                {{"sudo gpufence resume 3", "runs may have GPU 3 again"}}};
  return kCommand;
}

}  // namespace gpufence::cli
