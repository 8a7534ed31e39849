#include "cli/draining.h"

#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "fence/service_client.h"
#include "launch/inventory.h"
#include "node/gpu_ids.h"

namespace gpufence::cli {

Result<Draining> gpus_to_drain(std::string_view command, const Arguments& arguments) {
  if (arguments.operands.empty()) return fail("{} needs GPUs, such as: gpufence {} 3", command, command);
  if (geteuid() != 0) return fail("only root can {} a GPU", command);
  Draining draining{TRY(take_full_inventory(true)).node};
  draining.gpus = TRY(parse_gpu_ids(draining.node, join(arguments.operands, ",")));
  return draining;
}

void tell_service_of_drains() {
  static_cast<void>(ask_service({{"ask", "look"}}));
}

}  // namespace gpufence::cli
