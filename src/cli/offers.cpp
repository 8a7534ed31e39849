#include "cli/offers.h"

#include "base/quote.h"
#include "launch/inventory.h"

namespace gpufence::cli {
namespace {

Result<std::string> gpus() {
  const Node node = TRY(take_full_inventory()).node;
  std::string offers;
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus())) {
    const auto index = node.visible_index(ref.gpu);
    if (!index) continue;
    offers += text("{}\t{}\n", ref.mig ? node.id_of(ref) : std::to_string(value_of(*index)),
                   printable(node[ref.gpu].model));
  }
  return offers + "none\tno GPU\n";
}

}  // namespace

Result<std::string> offers_of(std::string_view what) {
  if (what == "gpus") return gpus();
  return fail("--offer takes gpus or runs, not '{}'", what);
}

}  // namespace gpufence::cli
