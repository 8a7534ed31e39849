#include "selftest/selftest.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "fence/cgroup_tree.h"
#include "launch/inventory.h"
#include "launch/launch.h"
#include "selftest/judge.h"

namespace gpufence::selftest {
namespace {

CgroupVersion version_of(FenceKind fence) {
  return fence == FenceKind::cgroup2 ? CgroupVersion::v2 : CgroupVersion::v1;
}

using Refs = std::vector<GpuRef>;

// Without persistence mode, a library needs a few seconds for each GPU.
constexpr int kLibraryLimitMs = 120'000;
constexpr int kTrialLimitMs = 2 * kLibraries.size() * kLibraryLimitMs;

Result<Answer> ask(const Library& library, bool keep_masks) {
  const auto in_child = [&]() -> Result<Answer> {
    if (!keep_masks) {
      TRY(change_environment({{"CUDA_VISIBLE_DEVICES"},
                              {"HIP_VISIBLE_DEVICES"},
                              {"ROCR_VISIBLE_DEVICES"},
                              {"GPU_DEVICE_ORDINAL"},
                              {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}}));
    }
    return library.ask();
  };
  return answer_of_child(in_child, kLibraryLimitMs);
}

bool is_asked(const Results& results, size_t library, FenceChoice choice) {
  // ROCm stops at the first GPU that Landlock refuses it.
  if (choice == FenceChoice::landlock && kLibraries[library].runtime == Runtime::rocm) return false;
  return results.untestable[library].empty() &&
         (choice != FenceChoice::env || kLibraries[library].obeys_masks);
}

// For a caller inside the fence. "fault" is empty where the library sees what it should.
Json try_library(const Results& results, size_t index, const Refs& granted, FenceChoice choice) {
  const Library& library = kLibraries[index];
  const auto fault_of = [&](const Result<Answer>& answer, bool in_order) {
    if (!answer) return "gave no answer: " + answer.error().message;
    return fault_in(results.node, library, results.unfenced[index], *answer, {granted, in_order});
  };
  const Result<Answer> answer = ask(library, true);
  std::string fault = fault_of(answer, library.obeys_masks);
  // Otherwise the mask alone would pass the test.
  if (fault.empty() && library.obeys_masks && choice != FenceChoice::env) {
    fault = fault_of(ask(library, false), false);
    if (!fault.empty()) fault.insert(0, "without its mask ");
  }
  const bool has_live_index = answer && answer->has_dead_indices && !granted.empty();
  return Json{{"fault", fault},
              {"live_index", has_live_index ? index_of(results.node, *answer, granted[0]) : std::nullopt}};
}

Result<std::string> fence_and_try(const Results& results, const Launch& launch, FenceChoice choice) {
  const Result<FenceKind> fence = enter(launch, choice, IdFormat::index);
  if (!fence) return fail("{}", fence.error().hints.empty() ? fence.error().message : fence.error().hints[0]);
  Json libraries = Json::array();
  for (size_t i = 0; i < kLibraries.size(); ++i)
    libraries.push_back(is_asked(results, i, choice) ? try_library(results, i, launch.grant.gpus, choice)
                                                     : Json());
  const CgroupPaths cgroups = TRY(cgroups_of(0));
  const auto& cgroup = cgroups.in(version_of(*fence));
  return one_line(Json{{"libraries", libraries}, {"cgroup", cgroup}});
}

Launch launch_for(const Results& results, const Process& self, const Refs& granted) {
  return {.self = self,
          .node = results.node,
          .grant = {.gpus = granted},
          .plan = make_plan(results.node, granted)};
}

Trial run_trial(const Results& results, const Launch& launch, FenceChoice choice, FenceKind kind) {
  Trial trial{std::string(name_of(kind)), choice != FenceChoice::env, launch.grant.gpus};
  const Result<std::string> said =
      ask_child([&] { return fence_and_try(results, launch, choice); }, kTrialLimitMs);
  const Result<Json> answer = said ? parse_json(*said) : said.error();
  if (!answer) {
    trial.faults.push_back("the fence could not be set: " + answer.error().message);
    return trial;
  }
  const Json& outcomes = member(*answer, "libraries");
  if (!outcomes.is_array() || outcomes.size() != kLibraries.size()) {
    trial.faults.emplace_back("the trial's answer is damaged");
    return trial;
  }
  // The service removes those that it made.
  if (const auto cgroup = string_in(member(*answer, "cgroup"));
      cgroup && choice == FenceChoice::cgroup && geteuid() == 0)
    remove_cgroup({version_of(kind), *cgroup});
  for (size_t i = 0; i < kLibraries.size(); ++i) {
    if (!results.untestable[i].empty()) continue;
    const Json& outcome = outcomes[i];
    const std::string fault = string_in(member(outcome, "fault")).value_or("");
    trial.live_index[i] = integer_in(member(outcome, "live_index"));
    trial.marks[i] = !is_asked(results, i, choice) ? Mark::not_promised
                     : fault.empty()               ? Mark::ok
                                                   : Mark::failed;
    if (!fault.empty()) trial.faults.push_back(text("{} {}", kLibraries[i].name, fault));
  }
  return trial;
}

// Each GPU alone; for each runtime, two against their order; and none.
std::vector<Refs> grants_to_try(const Node& node, const Refs& gpus) {
  std::vector<Refs> grants;
  grants.reserve(gpus.size() + 3);
  for (const GpuRef& ref : gpus) grants.push_back({ref});
  for (const Runtime runtime : {Runtime::cuda, Runtime::rocm}) {
    Refs whole = gpus;  // most drivers show a process only one MIG instance
    std::erase_if(whole, [&](const GpuRef& ref) { return ref.mig || node[ref.gpu].runtime != runtime; });
    if (whole.size() > 1) grants.push_back({whole.back(), whole.front()});
  }
  grants.emplace_back();
  return grants;
}

void try_fence(Results& results, const Process& self, FenceChoice choice) {
  const Result<FenceKind> kind = rehearse(launch_for(results, self, {}), choice);
  if (!kind) {
    results.absent_fences.push_back(kind.error().hints.empty() ? kind.error().message
                                                               : kind.error().hints[0]);
    return;
  }
  bool has_library = false;
  for (size_t i = 0; i < kLibraries.size(); ++i) has_library = has_library || is_asked(results, i, choice);
  if (!has_library) return;
  for (const Refs& granted : grants_to_try(results.node, results.gpus))
    results.trials.push_back(run_trial(results, launch_for(results, self, granted), choice, *kind));
}

Result<Refs> gpus_to_test(Node& node, const Process& self) {
  Refs gpus = reachable_gpus(node);
  std::erase_if(gpus, [&](const GpuRef& ref) { return !node[ref.gpu].problem.empty(); });
  if (enclosing_job(self)) {
    if (const std::optional<Grant> job = TRY(look_up_job(node, std::nullopt)))
      gpus = common_gpus(gpus, job->gpus);
  }
  if (!gpus.empty()) return gpus;
  if (node.gpus.empty()) return fail("there is nothing to test: no driver describes a GPU on this machine");
  return fail("there is nothing to test: this process has no GPU")
      .hint("run it as root on the node, or in a job that has GPUs; 'gpufence doctor' says more");
}

}  // namespace

Result<Results> run_trials() {
  const Process self = TRY(this_process());
  Results results{TRY(take_full_inventory()).node};
  results.gpus = TRY(gpus_to_test(results.node, self));
  for (size_t i = 0; i < kLibraries.size(); ++i) {
    Result<Answer> answer = ask(kLibraries[i], false);
    results.unfenced[i] = answer ? answer.take() : Answer{.complaint = answer.error().message};
    results.untestable[i] = why_untestable(results.node, results.unfenced[i]);
  }
  for (const FenceChoice choice :
       {FenceChoice::cgroup, FenceChoice::private_dev, FenceChoice::landlock, FenceChoice::env})
    try_fence(results, self, choice);
  return results;
}

}  // namespace gpufence::selftest
