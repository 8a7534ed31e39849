#include "doctor/report.h"

#include <array>

#include "base/json.h"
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

Json to_json(const Diagnosis& found) {
  Json remedies = Json::array();
  for (const auto& [by, what, line] : found.remedies)
    remedies.push_back(Json{{"by", actor_name(by)}, {"what", what}, {"line", string_or_null(line)}});
  Json object = gpufence::to_json(Finding{found.id, found.severity, found.message, fix_of(found)});
  object["evidence"] = found.evidence;
  object["cause"] = found.cause;
  object["remedies"] = remedies;
  return object;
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
  Json row{{"id", seen.node.id_of(ref)}, {"host_index", value_of(ref.gpu)}};
  row["granted"] = seen.grant ? Json(!common_gpus({ref}, seen.grant->gpus).empty()) : Json();
  row["opens"] = seen.knows_reach || !reaches ? Json(reaches) : Json();
  row["named"] = named;
  row["index"] = index;
  return row;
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

  Json facts{{"findings", ids.empty() ? "none" : join(ids, ", ")}, {"user", user_name(seen.process.uid)}};
  facts["job"] = seen.job ? describe(*seen.job) : "none";
  facts["cgroup"] = cgroups.v1.value_or(cgroups.v2.value_or("none"));
  facts["container"] = seen.container.empty() ? "none" : seen.container;
  facts["granted"] = seen.grant ? seen.names(seen.grant->gpus) : "nothing says";
  facts["can open"] = seen.knows_reach ? seen.names(reachable_gpus(seen.node)) : "unknown";
  facts["programs find"] = seen.knows_reach ? seen.names(offered) : "unknown";
  for (const char* path : {kNvidiaControl, kNvidiaUvm, kAmdControl})
    facts[path] = kVerdictNames[static_cast<size_t>(seen.verdict(path))];
  facts["libcuda.so.1"] = seen.libraries ? library_text(seen.libraries->cuda) : "unknown";
  facts["libEGL_nvidia.so.0"] = seen.libraries ? library_text(seen.libraries->egl.library) : "unknown";
  for (const std::string& entry : seen.process.environment.entries()) {
    const std::string name = entry.substr(0, entry.find('='));
    if (bears_on_gpus(name)) facts[name] = shell_word(seen.variable(name).value_or(""));
  }
  return facts;
}

std::string summary_of(const Case& seen) {
  if (seen.node.gpus.empty()) return "no driver describes a GPU on this machine";
  const size_t all = seen.node.smallest_parts(seen.node.whole_gpus()).size();
  const std::string reach =
      seen.knows_reach ? text("can open {} of {}", reachable_gpus(seen.node).size(), counted(all, "GPU"))
                       : "";
  if (!seen.grant) {
    const auto hides_all = [](const RuntimeView& view) {
      return !view.masks.empty() && view.is_known() && view.gpus.empty() &&
             !view.masks.front().counted.empty();
    };
    return text(
        "{}{} {}{}", seen.job || !seen.jobs_outside_of.empty() ? "" : "no job or lease was found, and ",
        seen.subject(), reach.empty() ? "has no known GPUs" : reach,
        std::any_of(seen.views.begin(), seen.views.end(), hides_all) ? ", but a mask names none" : "");
  }
  return text("{} has {}{}{}", seen.subject(),
              seen.grant->gpus.empty() ? "no GPU" : seen.names(seen.grant->gpus),
              reach.empty() ? "" : " and ", reach);
}

std::string string_of(const Json& value) {
  return printable(string_in(value).value_or(""));
}

std::string cell(const Json& value, const char* if_null = "-") {
  if (const auto answer = boolean_in(value)) return *answer ? "yes" : "no";
  if (const auto number = integer_in(value)) return std::to_string(*number);
  return string_in(value).value_or(if_null);
}

std::string gpu_table(const Json& gpus) {
  Rows rows{{"GPU", "ID", "GRANTED", "OPENS", "NAMED", "INSIDE"}};
  for (const Json& gpu : gpus) {
    rows.push_back({cell(member(gpu, "host_index")), short_id(cell(member(gpu, "id"))),
                    cell(member(gpu, "granted")), cell(member(gpu, "opens"), "?"), cell(member(gpu, "named")),
                    cell(member(gpu, "index"))});
  }
  return rows.size() == 1 ? "" : "\n" + format_table(rows);
}

std::string finding_text(const Json& found) {
  std::string output =
      text("\n{}: {} [{}]\n  evidence: {}\n  cause: {}\n", string_of(member(found, "severity")),
           string_of(member(found, "message")), string_of(member(found, "id")),
           string_of(member(found, "evidence")), string_of(member(found, "cause")));
  for (const Json& remedy : member(found, "remedies")) {
    output += text("  fix ({}): {}", string_of(member(remedy, "by")), string_of(member(remedy, "what")));
    output +=
        member(remedy, "line").is_null() ? "\n" : text(":\n      {}\n", string_of(member(remedy, "line")));
  }
  return output;
}

std::string differences_text(const Json& report) {
  const std::string here = text("process {}", cell(member(report, "pid")));
  const std::string there = text("process {}", cell(member(report, "against")));
  if (member(report, "differences").empty())
    return text("\n{} and {} differ in nothing that bears on GPUs\n", here, there);
  std::string output = text("\n{} (<) and {} (>) differ in:\n", here, there);
  for (const Json& difference : member(report, "differences")) {
    output += text("  {}\n    < {}\n    > {}\n", string_of(member(difference, "what")),
                   printable(cell(member(difference, "here"), "unset")),
                   printable(cell(member(difference, "there"), "unset")));
  }
  return output;
}

}  // namespace

Json make_report(const Case& seen) {
  const std::vector<Diagnosis> found = diagnose(seen);
  Json findings = Json::array();
  for (const Diagnosis& one : found) findings.push_back(to_json(one));
  Json gpus = Json::array();
  for (const GpuRef& ref : seen.node.smallest_parts(seen.node.whole_gpus()))
    gpus.push_back(gpu_row(seen, ref));
  Json report{{"summary", summary_of(seen)}, {"gpus", gpus}, {"findings", findings}};
  report["checked"] = what_was_checked(seen);
  report["unchecked"] = left_unchecked(seen);
  report["facts"] = comparable_facts(seen, found);
  return report;
}

void add_differences(Json& report, const Json& other) {
  Json all = Json::object();
  for (const Json* facts : {&member(report, "facts"), &member(other, "facts")}) {
    if (facts->is_object()) all.update(*facts);
  }
  Json differences = Json::array();
  for (const auto& fact : all.items()) {
    const std::string& name = fact.key();
    const Json& here = member(member(report, "facts"), name);
    const Json& there = member(member(other, "facts"), name);
    if (string_in(here) != string_in(there))
      differences.push_back(Json{{"what", name}, {"here", here}, {"there", there}});
  }
  Json unchecked = member(report, "unchecked");
  for (const Json& gap : member(other, "unchecked"))
    unchecked.push_back(text("of process {}, {}", cell(member(other, "pid")), cell(gap)));
  report["unchecked"] = unchecked;
  report["against"] = member(other, "pid");
  report["differences"] = differences;
}

std::string report_text(const Json& report) {
  const Json& findings = member(report, "findings");
  const bool is_short = findings.empty() && member(report, "against").is_null();
  std::string output = string_of(member(report, "summary"));
  if (!has_problems(report)) {
    const auto checked = strings_in(member(report, "checked")).value_or(std::vector<std::string>());
    output = text("ok: {}{}{}", output, checked.empty() ? "" : "; checked: ", printable(join(checked, ", ")));
  }
  if (!is_short) output += "\n";
  if (!findings.empty()) output += gpu_table(member(report, "gpus"));
  for (const Json& found : findings) output += finding_text(found);
  if (!member(report, "against").is_null()) output += differences_text(report);
  for (const Json& gap : member(report, "unchecked"))
    output += text("{}not checked: {}", is_short ? "; " : "\n", string_of(gap));
  return output.ends_with('\n') ? output : output + "\n";
}

bool has_problems(const Json& report) {
  const Json& findings = member(report, "findings");
  return std::any_of(findings.begin(), findings.end(), [](const Json& found) {
    return string_in(member(found, "severity")) != severity_name(Severity::note);
  });
}

}  // namespace gpufence::doctor
