#include "doctor/report.h"

#include <array>

#include "base/quote.h"
#include "base/table.h"
#include "base/text.h"
#include "base/users.h"
#include "doctor/collect.h"
#include "launch/launch.h"

namespace gpufence::doctor {
namespace {

using Refs = std::vector<GpuRef>;
using Rows = std::vector<std::vector<std::string>>;

constexpr std::array<std::string_view, 6> kVerdictNames{
    "open", "denied by a cgroup", "denied by Landlock", "denied by its mode", "absent", "unknown"};

std::string_view actor_name(Actor actor) {
  return actor == Actor::user ? "user" : "administrator";
}

Json to_json(const Diagnosis& found) {
  Json remedies = Json::array();
  std::vector<std::string> fixes;
  for (const auto& [by, what, line] : found.remedies) {
    remedies.push(
        Json::object().set("by", actor_name(by)).set("what", what).set("line", Json::string_or_null(line)));
    fixes.push_back(text("{}: {}{}{}", actor_name(by), what, line.empty() ? "" : ": ", line));
  }
  Json object = gpufence::to_json(Finding{found.id, found.severity, found.message, join(fixes, "; or ")});
  return object.set("evidence", found.evidence).set("cause", found.cause).set("remedies", remedies);
}

// Null stands for what is not known, or does not apply.
Json gpu_row(const Case& seen, const GpuRef& ref) {
  const auto view = std::find_if(seen.views.begin(), seen.views.end(), [&](const RuntimeView& one) {
    return one.runtime == seen.node[ref.gpu].runtime;
  });
  Json named;
  Json index;
  if (view != seen.views.end() && view->is_known() && seen.knows_reach) {
    const auto found = std::find(view->gpus.begin(), view->gpus.end(), ref);
    if (!view->masks.empty()) named = found != view->gpus.end();
    if (found != view->gpus.end()) index = found - view->gpus.begin();
  }
  const bool reaches = seen.node.reaches(ref);
  Json row = Json::object();
  row.set("id", seen.node.id_of(ref)).set("host_index", value_of(ref.gpu));
  row.set("granted", seen.grant ? Json(!common_gpus({ref}, seen.grant->gpus).empty()) : Json());
  row.set("opens", seen.knows_reach || !reaches ? Json(reaches) : Json());
  return row.set("named", named).set("index", index);
}

std::string library_text(const Library& library) {
  constexpr std::array kStates{"missing", "", " (not a library)", " (stub)"};
  return library.path + kStates[static_cast<size_t>(library.state)] +
         (library.version.empty() ? "" : text(" ({})", library.version));
}

bool bears_on_gpus(std::string_view name) {
  constexpr std::array kParts{"CUDA_",       "NVIDIA_",    "HIP_",     "ROCR_",          "GPU_DEVICE_",
                              "ZE_AFF",      "EGL_",       "MUJOCO_",  "GPUFENCE_FENCE", "NCCL_",
                              "LD_LIBRARY_", "LD_PRELOAD", "PYOPENGL_"};
  return std::any_of(kParts.begin(), kParts.end(), [&](const char* part) { return has_text(name, part); });
}

Json comparable_facts(const Case& seen, const std::vector<Diagnosis>& found) {
  std::vector<std::string> ids;
  ids.reserve(found.size());
  for (const Diagnosis& one : found) ids.push_back(one.id);
  Refs offered;
  for (const RuntimeView& view : seen.views)
    offered.insert(offered.end(), view.gpus.begin(), view.gpus.end());
  const CgroupPaths& cgroups = seen.process.cgroups;

  Json facts = Json::object();
  facts.set("findings", ids.empty() ? "none" : join(ids, ", ")).set("user", user_name(seen.process.uid));
  facts.set("job", seen.job ? describe(*seen.job) : "none");
  facts.set("cgroup", cgroups.v1.value_or(cgroups.v2.value_or("none")));
  facts.set("container", seen.container.empty() ? "none" : seen.container);
  facts.set("granted", seen.grant ? seen.names(seen.grant->gpus) : "nothing says");
  facts.set("can open", seen.knows_reach ? seen.names(reachable_gpus(seen.node)) : "unknown");
  facts.set("programs find", seen.knows_reach ? seen.names(offered) : "unknown");
  for (const char* path : {kNvidiaControl, kNvidiaUvm, kAmdControl})
    facts.set(path, kVerdictNames[static_cast<size_t>(seen.verdict(path))]);
  facts.set("libcuda.so.1", seen.libraries ? library_text(seen.libraries->cuda) : "unknown");
  facts.set("libEGL_nvidia.so.0", seen.libraries ? library_text(seen.libraries->egl) : "unknown");
  for (const std::string& entry : seen.process.environment.entries()) {
    const std::string name = entry.substr(0, entry.find('='));
    if (bears_on_gpus(name)) facts.set(name, shell_word(seen.variable(name).value_or("")));
  }
  return facts;
}

std::string summary_of(const Case& seen) {
  if (seen.node.gpus.empty()) return "no driver describes a GPU on this machine";
  const size_t all = seen.node.smallest_parts(seen.node.whole_gpus()).size();
  const std::string reach =
      seen.knows_reach ? text("can open {} of {}", reachable_gpus(seen.node).size(), counted(all, "GPU"))
                       : "";
  if (!seen.grant) return text("{} {}", seen.subject(), reach.empty() ? "has no known GPUs" : reach);
  return text("{} has {}{}{}", seen.subject(),
              seen.grant->gpus.empty() ? "no GPU" : seen.names(seen.grant->gpus),
              reach.empty() ? "" : " and ", reach);
}

std::string string_of(const Json& value) {
  return printable(value.string().value_or(""));
}

std::string cell(const Json& value, const char* if_null = "-") {
  if (const auto answer = value.boolean()) return *answer ? "yes" : "no";
  if (const auto number = value.integer()) return std::to_string(*number);
  return value.string().value_or(if_null);
}

std::string gpu_table(const Json& gpus) {
  Rows rows{{"GPU", "ID", "GRANTED", "OPENS", "NAMED", "INSIDE"}};
  for (const Json& gpu : gpus.items()) {
    rows.push_back({cell(gpu["host_index"]), short_id(cell(gpu["id"])), cell(gpu["granted"]),
                    cell(gpu["opens"], "?"), cell(gpu["named"]), cell(gpu["index"])});
  }
  return rows.size() == 1 ? "" : "\n" + format_table(rows);
}

std::string finding_text(const Json& found) {
  std::string output = text("\n{}: {} [{}]\n  evidence: {}\n  cause: {}\n", string_of(found["severity"]),
                            string_of(found["message"]), string_of(found["id"]), string_of(found["evidence"]),
                            string_of(found["cause"]));
  for (const Json& remedy : found["remedies"].items()) {
    output += text("  fix ({}): {}", string_of(remedy["by"]), string_of(remedy["what"]));
    output += remedy["line"].is_null() ? "\n" : text(":\n      {}\n", string_of(remedy["line"]));
  }
  return output;
}

std::string differences_text(const Json& report) {
  const std::string here = text("process {}", cell(report["pid"]));
  const std::string there = text("process {}", cell(report["against"]));
  if (report["differences"].items().empty())
    return text("\n{} and {} differ in nothing that bears on GPUs\n", here, there);
  std::string output = text("\n{} (<) and {} (>) differ in:\n", here, there);
  for (const Json& difference : report["differences"].items()) {
    output +=
        text("  {}\n    < {}\n    > {}\n", string_of(difference["what"]),
             printable(cell(difference["here"], "unset")), printable(cell(difference["there"], "unset")));
  }
  return output;
}

}  // namespace

Json make_report(const Case& seen) {
  const std::vector<Diagnosis> found = diagnose(seen);
  Json findings = Json::array();
  for (const Diagnosis& one : found) findings.push(to_json(one));
  Json gpus = Json::array();
  for (const GpuRef& ref : seen.node.smallest_parts(seen.node.whole_gpus())) gpus.push(gpu_row(seen, ref));
  Json report = Json::object();
  report.set("summary", summary_of(seen)).set("gpus", gpus).set("findings", findings);
  return report.set("unchecked", left_unchecked(seen)).set("facts", comparable_facts(seen, found));
}

void add_differences(Json& report, const Json& other) {
  std::vector<std::string> names = report["facts"].keys();
  for (const std::string& name : other["facts"].keys()) {
    if (!contains(names, name)) names.push_back(name);
  }
  Json differences = Json::array();
  for (const std::string& name : names) {
    const Json& here = report["facts"][name];
    const Json& there = other["facts"][name];
    if (here.string() != there.string())
      differences.push(Json::object().set("what", name).set("here", here).set("there", there));
  }
  Json unchecked = report["unchecked"];
  for (const Json& gap : other["unchecked"].items())
    unchecked.push(text("of process {}, {}", cell(other["pid"]), cell(gap)));
  report.set("unchecked", unchecked).set("against", other["pid"]).set("differences", differences);
}

std::string report_text(const Json& report) {
  const std::vector<Json>& findings = report["findings"].items();
  const bool is_short = findings.empty() && report["against"].is_null();
  std::string output =
      (has_problems(report) ? "" : "ok: ") + string_of(report["summary"]) + (is_short ? "" : "\n");
  if (!findings.empty()) output += gpu_table(report["gpus"]);
  for (const Json& found : findings) output += finding_text(found);
  if (!report["against"].is_null()) output += differences_text(report);
  for (const Json& gap : report["unchecked"].items())
    output += text("{}not checked: {}", is_short ? "; " : "\n", string_of(gap));
  return output.ends_with('\n') ? output : output + "\n";
}

bool has_problems(const Json& report) {
  const std::vector<Json>& findings = report["findings"].items();
  return std::any_of(findings.begin(), findings.end(), [](const Json& found) {
    return found["severity"].string() != severity_name(Severity::note);
  });
}

}  // namespace gpufence::doctor
