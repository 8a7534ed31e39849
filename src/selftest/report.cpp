// What selftest prints.
#include <map>

#include "base/quote.h"
#include "base/table.h"
#include "base/text.h"
#include "selftest/judge.h"
#include "selftest/selftest.h"

namespace gpufence::selftest {
namespace {

using Row = std::vector<std::string>;

constexpr std::array kMarks{"not tested", "-", "ok", "FAILED"};

// Positions in kLibraries.
std::vector<size_t> columns_of(const Results& results) {
  std::vector<size_t> columns;
  for (size_t i = 0; i < kLibraries.size(); ++i) {
    if (!kLibraries[i].is_optional || results.untestable[i].empty()) columns.push_back(i);
  }
  return columns;
}

std::string gpu_names(const Node& node, const std::vector<GpuRef>& refs) {
  Row names;
  for (const GpuRef& ref : refs) {
    const auto index = node.visible_index(ref.gpu);
    names.push_back(ref.mig || !index ? short_id(node.id_of(ref)) : std::to_string(value_of(*index)));
  }
  return names.empty() ? "none" : join(names, ",");
}

std::string library_table(const Results& results) {
  std::vector<Row> rows{{"LIBRARY", "VERSION"}};
  for (size_t i = 0; i < kLibraries.size(); ++i) {
    const std::string& reason = results.untestable[i];
    rows.push_back(
        {kLibraries[i].name, reason.empty() ? results.unfenced[i].version : "not tested: " + reason});
  }
  return format_table(rows);
}

std::string index_in(const Results& results, std::string_view library, const GpuRef& ref) {
  const auto is_it = [&](const Library& one) { return one.name == library; };
  const Answer& answer =
      results.unfenced.at(std::find_if(kLibraries.begin(), kLibraries.end(), is_it) - kLibraries.begin());
  const std::optional<int> index = index_of(results.node, answer, ref);
  return index ? std::to_string(*index) : "-";
}

std::string gpu_table(const Results& results) {
  const Node& node = results.node;
  std::vector<Row> rows{{"GPU", "CUDA", "EGL", "ID", "PCI", "NODE", "MODEL"}};
  for (const GpuRef& ref : results.gpus) {
    const Gpu& gpu = node[ref.gpu];
    rows.push_back({gpu_names(node, {{ref.gpu}}), index_in(results, "CUDA", ref),
                    index_in(results, "EGL", ref), short_id(node.id_of(ref)), gpu.pci, gpu.nodes.front().path,
                    ref.mig ? gpu.mig[*ref.mig].model : gpu.model});
  }
  return format_table(rows);
}

std::string trial_table(const Results& results) {
  std::vector<Row> rows{{"FENCE", "GIVEN"}};
  const std::vector<size_t> columns = columns_of(results);
  for (const size_t i : columns) rows[0].emplace_back(kLibraries[i].name);
  std::string faults;
  for (const Trial& trial : results.trials) {
    const std::string given = gpu_names(results.node, trial.granted);
    Row& row = rows.emplace_back(Row{trial.fence, given});
    for (const size_t i : columns) row.emplace_back(kMarks[static_cast<size_t>(trial.marks[i])]);
    for (const std::string& fault : trial.faults)
      faults += text("{}, given {}: {}\n", trial.fence, given, printable(fault));
  }
  return results.trials.empty() ? "" : format_table(rows) + (faults.empty() ? "" : "\n") + faults + "\n";
}

// The limits of one library's driver that the trials ran into.
std::string limits_of(const Results& results, size_t library) {
  std::map<std::string, Row> live_indices;  // by fence
  bool has_failed = false;
  for (const Trial& trial : results.trials) {
    has_failed = has_failed || trial.marks[library] == Mark::failed;
    if (const auto index = trial.live_index[library]; index && trial.granted.size() == 1)
      live_indices[trial.fence].push_back(
          text("{} for GPU {}", *index, gpu_names(results.node, trial.granted)));
  }
  const char* name = kLibraries[library].name;
  std::string limits;
  for (const auto& [fence, indices] : live_indices) {
    limits += text("limit: in the {} fence, {} also lists devices that do not start; use index {}\n", fence,
                   name, join(indices, ", "));
  }
  const char* known = kLibraries[library].known_fault;
  return has_failed && known != nullptr ? text("{}limit: {}\n", limits, known) : limits;
}

std::string last_line(const Results& results) {
  const Conclusion conclusion = conclusion_of(results);
  if (conclusion == Conclusion::nothing_tested)
    return "nothing was proved: no library could be asked inside a kernel fence";
  if (conclusion == Conclusion::failed) {
    const size_t failed = std::count_if(results.trials.begin(), results.trials.end(),
                                        [](const Trial& trial) { return !trial.faults.empty(); });
    return text("FAILED: {} of {}; please report it, with all of this text", failed,
                counted(results.trials.size(), "trial"));
  }
  Row tested;
  Row untested;
  for (const size_t i : columns_of(results))
    (results.untestable[i].empty() ? tested : untested).emplace_back(kLibraries[i].name);
  return text("passed: {} in {}{}", join(tested, ", "), counted(results.trials.size(), "trial"),
              untested.empty() ? "" : "; not tested: " + join(untested, ", "));
}

}  // namespace

Conclusion conclusion_of(const Results& results) {
  Conclusion conclusion = Conclusion::nothing_tested;
  for (const Trial& trial : results.trials) {
    if (!trial.faults.empty()) return Conclusion::failed;
    if (trial.by_kernel && contains(trial.marks, Mark::ok)) conclusion = Conclusion::passed;
  }
  return conclusion;
}

std::string report_text(const Results& results, const std::string& heading) {
  std::string output = text("{}\n\n{}\n{}\n{}", printable(heading), library_table(results),
                            gpu_table(results), trial_table(results));
  for (size_t i = 0; i < kLibraries.size(); ++i) output += limits_of(results, i);
  for (const std::string& fence : results.absent_fences)
    output += text("fence not tested: {}\n", printable(fence));
  return output + last_line(results) + "\n";
}

}  // namespace gpufence::selftest
