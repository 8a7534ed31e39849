#include "schedulers/torque/grant.h"

#include "base/files.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "formats/source.h"
#include "schedulers/recorded.h"
#include "schedulers/scheduler.h"
#include "schedulers/torque/mom.h"

namespace gpufence {
namespace {

using Names = std::vector<std::string>;

bool is_one_of(std::string_view host, const Names& hosts) {
  const auto first_part = [](std::string_view name) { return name.substr(0, name.find('.')); };
  // The first part of an address is no name.
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return std::ranges::any_of(hosts, [&](const std::string& own) {
    return is_address ? host == own : equals_ignoring_case(first_part(host), first_part(own));
  });
}

// Each entry is a host, `infix` and a number.
Result<Positions> positions_on(const Names& hosts, const std::vector<std::string_view>& entries,
                               std::string_view infix) {
  Names numbers;
  for (const std::string_view whole : entries) {
    const std::string_view entry = trim(whole);
    if (entry.empty()) continue;
    const size_t at = entry.rfind(infix);
    const std::string_view number = at == std::string_view::npos ? "" : entry.substr(at + infix.size());
    if (at == 0 || !parse_number<unsigned>(number.substr(0, number.find_first_of("-,"))))
      return fail("{} is not of the form HOST{}N", excerpt(entry), infix);
    if (is_one_of(entry.substr(0, at), hosts)) numbers.emplace_back(number);
  }
  return parse_positions(join(numbers, ","));
}

Result<Grant> grant_at(const Node& node, const Job& job, const Result<Positions>& positions,
                       const std::string& source) {
  Result<std::vector<GpuRef>> gpus = positions ? counting_all_or_minors(node, *positions) : positions.error();
  if (!gpus) return gpus.take_error().context(source);
  return Grant{job, gpus.take(), source};
}

std::optional<Job> job_around(const Process& process) {
  const Environment& environment = process.environment;
  const std::string id = environment.get("PBS_JOBID").value_or("");
  const bool is_torque =
      environment.has("PBS_GPUFILE") || environment.get("PBS_VERSION").value_or("").starts_with("TORQUE");
  if (!is_torque || id.find_first_of("0123456789") != 0 || has_text(id, "/")) return std::nullopt;
  return torque_scheduler().job(id);
}

// A launcher may have copied the first node's mask to the other nodes, so the server is believed first.
Result<Grant> without_gpu_file(const Node& node, const Environment& environment, const Job& job) {
  constexpr int kTimeLimitMs = 10'000;
  const auto qstat =
      find_program("qstat", Environment::current().get("PATH").value_or("/usr/local/bin:/usr/bin"));
  const Result<std::string> status = qstat ? output_of({*qstat, "-f", "-1", job.id}, kTimeLimitMs) : Error{};
  const Names hosts{host_name()};
  if (status && has_text(*status, "exec_host"))
    return grant_at(node, job, parse_torque_job_status(*status, hosts), "qstat -f " + job.id);
  const char* mask = "CUDA_VISIBLE_DEVICES";
  return grant_at(node, job, parse_positions(environment.get(mask).value_or("")), mask);
}

Result<Grant> grant_of(const Node& node, const Process& process, const Job& job) {
  if (std::optional<Grant> recorded = TRY(recorded_grant(node, job))) return *recorded;
  const std::string path = process.environment.get("PBS_GPUFILE").value_or("");
  const std::string nodes = read_file(process.environment.get("PBS_NODEFILE").value_or("")).value_or("");
  // With qsub -V, the variables can name the files of the job that submitted this one.
  const bool is_stale = path.ends_with("gpu") && has_text(path, "/aux/") && base_name(path) != job.id + "gpu";
  if (path.empty() || is_stale || (is_absent(path) && nodes.empty()))
    return without_gpu_file(node, process.environment, job);
  // Only the job's first node has these files, and Torque's name for it need not be its host name.
  const std::vector<std::string_view> names = words(nodes);
  return read_torque_gpu_file(node, job, path, {host_name(), std::string(names.empty() ? "" : names[0])});
}

bool runs_here(const Environment& environment) {
  return exists(torque_home(environment) + "/mom_priv") && any_process_is_named({"pbs_mom"});
}

}  // namespace

Result<Positions> parse_torque_gpu_file(std::string_view content, const Names& hosts) {
  // What is left of "gpu12" would name another GPU.
  if (!content.ends_with('\n'))
    return fail("the file is cut short").hint("Torque's spool folder may be full");
  return positions_on(hosts, lines(content), "-gpu");
}

Result<Positions> parse_torque_job_status(std::string_view status, const Names& hosts) {
  for (const std::string_view line : lines(status)) {
    if (const auto gpus = after_prefix(line, "    exec_gpus = "))
      return positions_on(hosts, split(*gpus, '+'), "-gpu/");
  }
  return Positions{};
}

Result<Grant> read_torque_gpu_file(const Node& node, const Job& job, const std::string& path,
                                   const Names& hosts) {
  if (is_absent(path)) return Grant{job, {}, path};
  return grant_at(node, job, parse_torque_gpu_file(TRY(read_file(path)), hosts), path);
}

const Scheduler& torque_scheduler() {
  static constexpr Scheduler kScheduler{
      .name = "torque",
      .title = "Torque",
      .launcher = "pbs_mom",
      .traces = {"/run/systemd/units/invocation:pbs_mom.service"},
      .enclosing_job = job_around,
      .grant = grant_of,
      .jobs_of = [](const Process& process) { return recorded_jobs("torque", process.uid); },
      .runs_here = runs_here};
  return kScheduler;
}

}  // namespace gpufence
