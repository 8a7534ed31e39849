#include "cli/offers.h"

#include <map>

#include "base/quote.h"
#include "launch/inventory.h"
#include "launch/runs/journal.h"
#include "launch/runs/live_runs.h"

namespace gpufence::cli {
namespace {

Result<std::string> gpus() {
  const Node node = TRY(take_full_inventory(true)).node;
  std::string offers;
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus())) {
    const auto index = node.visible_index(ref.gpu);
    if (!index) continue;
    offers += text("{}\t{}\n", ref.mig ? node.id_of(ref) : std::to_string(value_of(*index)),
                   printable(node[ref.gpu].model));
  }
  return offers + "none\tno GPU\n";
}

// The newest detached runs, and whatever else of the caller's is under way.
Result<std::string> runs() {
  constexpr size_t kMostEnded = 50;
  std::map<std::string, std::string> words;
  const auto add = [&](const std::string& id, const std::string& name, const std::string& description) {
    words.emplace(id, description);
    if (!name.empty() && shell_word(name) == name) words.emplace(name, "a name");
  };
  const Journal journal = TRY(Journal::of_caller());
  const std::vector<RunRecord> detached = TRY(journal.list()).runs;
  for (size_t i = detached.size() - std::min(detached.size(), kMostEnded); i < detached.size(); ++i)
    add(detached[i].id, detached[i].name, detached[i].command);
  const std::vector<LiveRun> live = TRY(find_live_runs());
  for (const LiveRun& run : live) {
    if (geteuid() == 0 || run.hold.uid == geteuid())
      add(run.hold.id, run.hold.uid == geteuid() ? run.hold.name : "", run.hold.name);
  }
  std::string offers;
  for (const auto& [word, description] : words) offers += text("{}\t{}\n", word, shortened(description, 60));
  return offers;
}

}  // namespace

Result<std::string> offers_of(std::string_view what) {
  if (what == "gpus") return gpus();
  if (what == "runs") return runs();
  return fail("--offer takes gpus or runs, not '{}'", what);
}

}  // namespace gpufence::cli
