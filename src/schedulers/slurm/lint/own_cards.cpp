// The rule that compares this node's Gres= with the cards that AutoDetect will find in it.
#include <array>
#include <set>

#include "base/text.h"
#include "formats/hostlist.h"
#include "node/discover.h"
#include "schedulers/slurm/autodetect.h"
#include "schedulers/slurm/gpu_list.h"
#include "schedulers/slurm/lint/rules.h"

namespace gpufence::lint {
namespace {

struct OwnCards {
  const GpuNodes& nodes;
  std::vector<Gpu> found;  // by AutoDetect
};

// Slurm takes a type for a card if it is a part of this name, in any case.
std::string slurm_name_of(const Gpu& gpu) {
  std::string name = lower(gpu.model);
  std::replace(name.begin(), name.end(), ' ', '_');
  return name;
}

// Only a vendor's library knows what it calls a MIG instance, or a card that is not NVIDIA's.
bool is_name_unknown(const Gpu& gpu) {
  return gpu.runtime != Runtime::cuda || !gpu.mig.empty() || gpu.model.empty() || !gpu.problem.empty() ||
         gpu.model == "Unknown";
}

const GpuCount* unmatched_type(const OwnCards& cards) {
  for (const GpuCount& wanted : cards.nodes.gpus) {
    const auto matches = [&](const Gpu& gpu) { return has_text(slurm_name_of(gpu), lower(wanted.type)); };
    if (std::none_of(cards.found.begin(), cards.found.end(), matches)) return &wanted;
  }
  return nullptr;
}

std::string names_of(const OwnCards& cards, std::string (*name_of_one)(const Gpu&)) {
  std::set<std::string> names;
  for (const Gpu& gpu : cards.found) names.insert(name_of_one(gpu));
  return join({names.begin(), names.end()}, ", ");
}

void type_matches_no_card(const OwnCards& cards, Report& report) {
  const GpuCount* wanted = unmatched_type(cards);
  if (wanted == nullptr || std::any_of(cards.found.begin(), cards.found.end(), is_name_unknown)) return;
  report.add(Severity::error, cards.nodes.place,
             text("type {} in Gres= matches no card that AutoDetect finds on this node, so Slurm drains it",
                  excerpt(wanted->type)),
             text("write a part of the card's name as the type: {}", names_of(cards, slurm_name_of)));
}

void type_not_checked(const OwnCards& cards, Report& report) {
  const GpuCount* wanted = unmatched_type(cards);
  if (wanted == nullptr || std::none_of(cards.found.begin(), cards.found.end(), is_name_unknown)) return;
  report.add(
      Severity::note, cards.nodes.place,
      text("type {} in Gres= was not checked against this node's cards ({}): only the vendor's library "
           "knows the names that AutoDetect finds",
           excerpt(wanted->type), names_of(cards, [](const Gpu& gpu) { return gpu.model; })),
      "run slurmd -G, and see that the type is a part of a name that it prints");
}

constexpr std::array kRules{Rule{"slurm-gres-type-mismatch", type_matches_no_card},
                            Rule{"not-checked", type_not_checked}};

}  // namespace

void apply_card_rules(const SlurmFacts& facts, Inspection& inspection) {
  const Environment environment = Environment::current();
  const std::vector<std::string> names = slurm_node_names(environment);
  const Result<SlurmNodeSetup> setup = read_slurm_node_setup(facts.slurm.path, names);
  if (!setup || setup->autodetect.empty()) return;
  const Node node = discover_node().value_or({});
  const std::string plugin =
      setup->autodetect == "full"
          ? with_working_autodetect(*setup, node, environment.get("PATH").value_or("")).autodetect
          : setup->autodetect;
  std::vector<Gpu> found = node.gpus;
  std::erase_if(found, [&](const Gpu& gpu) { return !is_detected_by(plugin, gpu.runtime); });
  if (found.empty()) return;
  std::vector<std::string> candidates = names;
  candidates.emplace_back("localhost");
  for (const std::string& name : candidates) {
    for (const GpuNodes& nodes : facts.nodes) {
      if (hostlist_contains(nodes.names, name)) return inspection.apply(kRules, OwnCards{nodes, found});
    }
  }
}

}  // namespace gpufence::lint
