#include "doctor/ask_driver.h"

#include "base/json.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/users.h"
#include "doctor/collect.h"
#include "node/masks.h"

namespace gpufence::doctor {
namespace {

// A process of root's may carry a user's variables, as sudo does. So root's copy gets only those that choose
// GPUs, and searches only folders that no user can change.
Result<std::vector<std::string>> variables_for_root(const Root& root, const Facts& facts,
                                                    const std::vector<const Library*>& libraries) {
  for (const Library* library : libraries) {
    if (library->state != Library::State::missing && !root.is_roots_alone(library->path))
      return fail("root does not load {}, which another user could change", library->path);
  }
  std::vector<std::string> folders;
  const std::string search_path = facts.variable("LD_LIBRARY_PATH").value_or("");
  for (const std::string_view folder : split(search_path, ':')) {
    if (!has_text(folder, ";") && !has_text(folder, "$") && root.is_roots_alone(folder))
      folders.emplace_back(folder);
  }
  std::vector<std::string> entries{"LD_LIBRARY_PATH=" + join(folders, ":")};
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", kMpsFolderVariable, "HIP_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HSA_OVERRIDE_GFX_VERSION"}) {
    if (const auto value = facts.variable(name)) entries.push_back(text("{}={}", name, *value));
  }
  return entries;
}

Result<void> require_safe_to_ask(const Facts& facts, Runtime runtime, const Libraries& libraries) {
  if (geteuid() != facts.process.uid) return fail("it is root in a container, so run doctor there");
  if (runtime == Runtime::rocm) {
    if (libraries.hip.state == Library::State::missing) return fail("the loader finds no libamdhip64.so");
    return {};
  }
  if (!facts.foreign_mps_socket.empty()) return fail("it would wait for another user's MPS daemon");
  if (facts.verdict(kNvidiaControl) == Verdict::absent || facts.verdict(kNvidiaUvm) == Verdict::absent)
    return fail("it would make the nodes that are absent");
  return {};
}

Result<Json> run_copy(const Target& target, const Facts& facts, Runtime runtime, const Libraries& libraries) {
  TRY(require_safe_to_ask(facts, runtime, libraries));
  const bool is_cuda = runtime == Runtime::cuda;
  std::vector<std::string> entries = facts.process.environment.entries();
  if (geteuid() == 0) {
    entries = TRY(variables_for_root(
        target.root(), facts,
        is_cuda ? std::vector{&libraries.cuda, &libraries.nvml} : std::vector{&libraries.hip}));
  }
  constexpr int kLimitMs = 2 * kDriverLimitMs + 2000;
  const auto start = [&]() -> Result<std::string> {
    TRY(target.enter_root());
    std::vector<char*> variables;
    variables.reserve(entries.size() + 1);
    for (std::string& entry : entries) variables.push_back(entry.data());
    variables.push_back(nullptr);
    environ = variables.data();
    return output_of({"/proc/self/exe", "doctor", "--ask", is_cuda ? "cuda" : "hip"}, kLimitMs);
  };
  return parse_json(TRY(ask_child(start, kLimitMs + 1000)));
}

bool descends_from(pid_t pid, pid_t ancestor) {
  constexpr int kMostGenerations = 100;
  for (int step = 0; step < kMostGenerations && pid > 1 && pid != ancestor; ++step)
    pid = proc_status(pid).value_or(ProcStatus{}).parent;
  return pid == ancestor;
}

void take_usage(const Json& usage, Facts& facts) {
  if (!usage.is_array()) {
    facts.nvml_is_refused = string_in(usage).value_or("").ends_with("nvmlInit gave error 18");
    facts.unchecked.push_back("other processes on its GPUs: " +
                              string_in(usage).value_or("NVML gave no answer"));
    return;
  }
  std::vector<Neighbour> neighbours;
  for (const Json& one : usage) {
    const std::optional<GpuRef> ref = facts.node.at_address(string_in(member(one, "gpu")).value_or(""));
    if (!ref) continue;
    if (boolean_in(member(one, "mig")) == true && facts.node[ref->gpu].mig.empty())
      facts.empty_mig_gpus.push_back(*ref);
    // A GPU that is cut up lists its instances' processes too.
    if (!ref->mig && !facts.node[ref->gpu].mig.empty()) continue;
    for (const Json& number : member(one, "processes")) {
      const auto pid = static_cast<pid_t>(integer_in(number).value_or(0));
      if (descends_from(pid, facts.process.pid)) continue;
      const std::optional<ProcStatus> status = proc_status(pid);
      neighbours.push_back(
          {*ref, status ? text("process {} ({}, of {})", pid, status->name, user_name(status->uid))
                        : text("process {}", pid)});
    }
  }
  facts.neighbours = std::move(neighbours);
}

// A string where NVML cannot be asked.
Json usage_report() {
  const Result<Node> node = discover_node(Recall::nothing);
  const Result<std::vector<NvmlUsage>> usages =
      node ? ask_nvml_for_usage(*node, kDriverLimitMs) : node.error();
  if (!usages) return usages.error().message;
  Json report = Json::array();
  for (const NvmlUsage& usage : *usages) {
    Json pids = Json::array();
    for (const NvmlProcess& process : usage.compute_processes) pids.push_back(process.pid);
    report.push_back(Json{
        {"gpu", node->address_of(usage.gpu)}, {"mig", usage.mig_mode == MigMode::on}, {"processes", pids}});
  }
  return report;
}

}  // namespace

void ask_drivers(const Target& target, const std::vector<Runtime>& runtimes, Facts& facts) {
  for (const Runtime runtime : runtimes) {
    const char* name = runtime == Runtime::cuda ? "CUDA" : "HIP";
    const Result<Json> report = run_copy(target, facts, runtime, facts.libraries.value_or(Libraries{}));
    Answer answer =
        report ? decode_answer(member(*report, "answer")) : Answer{.complaint = report.error().message};
    if (!report || answer.status == Loaded::kNoSuchFunction) {
      facts.unchecked.push_back(text("what {} lists: {}", name, answer.complaint));
      continue;
    }
    facts.answers[runtime] = std::move(answer);
    if (report->contains("usage")) take_usage(member(*report, "usage"), facts);
  }
}

Json driver_report(Runtime runtime) {
  const bool is_cuda = runtime == Runtime::cuda;
  const Result<Answer> answer =
      answer_of_child([&]() -> Result<Answer> { return is_cuda ? ask_cuda() : ask_hip(); }, kDriverLimitMs);
  if (!answer) {
    const bool is_late = answer.error().code == ETIMEDOUT;
    const std::string why =
        is_late ? text("it gave no answer in {} s", kDriverLimitMs / 1000) : answer.error().message;
    return Json{{"answer", encode_answer({.complaint = why})}};
  }
  Json report{{"answer", encode_answer(*answer)}};
  if (is_cuda) report["usage"] = usage_report();
  return report;
}

}  // namespace gpufence::doctor
