// Every parser that we wrote, with what must hold of its results. The table is at the end.
#include <sys/stat.h>

#include <array>
#include <set>

#include "base/duration.h"
#include "base/json.h"
#include "base/local_time.h"
#include "base/quote.h"
#include "base/size.h"
#include "base/text.h"
#include "cli/command.h"
#include "container/requests.h"
#include "container/runtime.h"
#include "doctor/libraries.h"
#include "doctor/masks.h"
#include "fence/device_list.h"
#include "fence/service_protocol.h"
#include "fence/ssh_config.h"
#include "formats/config.h"
#include "formats/elf.h"
#include "formats/hostlist.h"
#include "fuzz/harness.h"
#include "holds/ledger.h"
#include "launch/choice.h"
#include "launch/leases/records.h"
#include "launch/leases/tickets.h"
#include "launch/runs/journal.h"
#include "launch/runs/logout.h"
#include "lint/lint.h"
#include "monitor/accounts.h"
#include "node/discover.h"
#include "node/gpu_ids.h"
#include "node/pci.h"
#include "plan/hand_down.h"
#include "plan/variables.h"
#include "policy/supply.h"
#include "process/proc_files.h"
#include "ray/command_lines.h"
#include "schedulers/flux/resources.h"
#include "schedulers/gridengine/lint.h"
#include "schedulers/gridengine/qstat.h"
#include "schedulers/gridengine/spooled_job.h"
#include "schedulers/htcondor/grant.h"
#include "schedulers/pbs/grant.h"
#include "schedulers/pbs/job.h"
#include "schedulers/pbs/lint_json.h"
#include "schedulers/slurm/controller.h"
#include "schedulers/slurm/step.h"
#include "schedulers/slurm/stepper.h"
#include "schedulers/torque/grant.h"
#include "sim/spec.h"
#include "status/history/report.h"
#include "summary/host_list.h"
#include "summary/summary.h"

namespace gpufence::fuzz {
namespace {

using Refs = std::vector<GpuRef>;
using Strings = std::vector<std::string>;

// The job's share of the sample node: /dev/nvidia0 and one MIG instance.
Refs job_gpus() {
  return {{HostIndex{1}}, {HostIndex{3}, 0}};
}

void require_within_job(const Refs& gpus) {
  require(common_gpus(gpus, job_gpus()) == gpus, "nothing gives more than the job has");
}

void require_only_these_open(const Node& node, const Refs& gpus) {
  const Plan plan = make_plan(node, gpus);
  for (const GpuRef& ref : node.smallest_parts(node.whole_gpus())) {
    const std::vector<DeviceNode> nodes = node.nodes_of(ref);
    const auto is_closed = [&](const DeviceNode& device) { return plan.closes(device.number); };
    require(std::any_of(nodes.begin(), nodes.end(), is_closed) == common_gpus({ref}, gpus).empty(),
            "a plan leaves exactly the granted GPUs open");
  }
}

Strings lines_of(std::string_view input) {
  const auto views = lines(input);
  return {views.begin(), views.end()};
}

std::string lint_files(const char* target, const Strings& names, std::string_view input) {
  std::string folder = write_files(target, names, input);
  const Result<lint::Outcome> outcome = lint::check({folder});
  require(succeeded(outcome), "lint has an answer for any content");
  for (const Finding& finding : outcome->findings) {
    require(!finding.message.empty() && !finding.fix.empty(), "a finding has a message and a fix");
    require_printable(describe(finding));
  }
  require(succeeded(parse_json(one_line(to_json(outcome->findings)))), "findings are valid JSON");
  return folder;
}

// What a POSIX shell makes of one word, where nothing in it is expanded.
std::string unquoted(std::string_view word) {
  std::string plain;
  bool in_quotes = false;
  for (size_t i = 0; i < word.size(); ++i) {
    if (word[i] == '\'') {
      in_quotes = !in_quotes;
      continue;
    }
    require(in_quotes || !has_text(" \t\n$`\"|&;<>()*?[{#~!", word.substr(i, 1)), "special text is quoted");
    plain += word.at(!in_quotes && word[i] == '\\' ? ++i : i);
  }
  return plain;
}

void small_values(std::string_view input) {
  require(unquoted(shell_word(input)) == input, "a quoted word comes back from the shell");
  require_printable(printable(input));
  require_printable(shortened(input, input.size() % 40));
  if (const auto milliseconds = parse_duration(input); succeeded(milliseconds)) {
    const auto again = parse_duration(duration_text(*milliseconds / 1000));
    require(*milliseconds >= 0 && again && *again <= *milliseconds, "a duration can be typed as shown");
  }
  for (const std::string& pattern : ssh_include_patterns(input))
    require(pattern.starts_with('/'), "an include of ssh_config is never looked for in the working folder");
  if (const auto pci = parse_pci_address(input)) require(parse_pci_address(*pci) == pci, "one spelling");
}

void size_and_time(std::string_view input) {
  if (const auto bytes = parse_size(input); succeeded(bytes))
    require(*bytes > 0 && *bytes <= INT64_MAX, "a size is some memory, and fits a JSON number");
  constexpr int64_t kNow = 1'804'066'230;
  if (const auto moment = parse_local_time(input, kNow); succeeded(moment)) {
    const auto again = parse_local_time(local_time_text(*moment), kNow);
    require(*moment >= kNow && again && *again / 60 == *moment / 60, "a time can be typed as shown");
  }
}

void require_lines(std::string_view input, const Json& value, const Strings& keys) {
  const std::vector<int> found = json_lines(input, keys);
  require(found.front() > 0, "every value is found in the text");
  if (value.is_array()) require(found.size() == value.size() + 1, "each element of an array has a line");
  if (!value.is_object()) return;
  for (const auto& [key, item] : value.items()) {
    Strings deeper = keys;
    deeper.push_back(key);
    require_lines(input, item, deeper);
  }
}

void json(std::string_view input) {
  input = without_bom(input);
  const Result<Json> value = parse_json(input);
  if (!succeeded(value))
    return require_printable(json_fault(value.error(), input, "f").as_error().describe());
  const Result<Json> again = parse_json(indented(*value));
  require(again && one_line(*again) == one_line(*value), "JSON survives being written and read");
  require_lines(input, *value, {});
}

void toml_and_apptainer(std::string_view input) {
  const Strings names{"config.toml", "nvidia-container-runtime/config.toml", "apptainer.conf"};
  succeeded(load_config(lint_files("toml", names, input)));
}

void classad(std::string_view input) {
  if (const Result<ClassAd> ad = ClassAd::parse(input); succeeded(ad)) {
    for (const std::string_view line : lines(input)) {
      const Json value = ad->value(trim(line.substr(0, line.find('='))));
      require(succeeded(parse_json(one_line(value))), "any attribute can be printed as JSON");
    }
  }
  const std::string path = write_files("classad", {"ad"}, input) + "/ad";
  const Environment environment({"_CONDOR_MACHINE_AD=" + path, "_CONDOR_JOB_AD=" + path});
  require_printable(condor_job_id(environment));
  if (const auto grant = condor_grant(sample_node(), environment); succeeded(grant))
    require_only_these_open(sample_node(), grant->gpus);
}

void slurm_files(std::string_view input) {
  const std::string folder =
      lint_files("slurm", {"slurm.conf", "nodes.conf", "gres.conf", "cgroup.conf"}, input);
  const Result<SlurmNodeSetup> setup = read_slurm_node_setup(folder + "/slurm.conf", {"mixed"});
  if (succeeded(setup)) succeeded(SlurmGpuList(sample_node(), *setup).at_each("0-1"));
}

void hostlist(std::string_view input) {
  const Strings parts = parts_of(input, 2);
  const bool has_name = hostlist_contains(parts[0], parts[1]);
  const Result<Strings> names = expand_hostlist(parts[0], 64);
  if (!succeeded(names)) return;
  require(names->size() <= 64, "the limit holds");
  require(has_name == contains(*names, parts[1]), "a list contains only what it expands to");
  for (const std::string& name : *names) require(hostlist_contains(parts[0], name), "and all of that");
}

void scontrol(std::string_view input) {
  const SlurmGpuList list(sample_node(), {.autodetect = "nvml", .assigns_gpus = true});
  for (const std::string& positions : gpus_in_job_details(input, {"n1"})) succeeded(list.at_each(positions));
  succeeded(parse_allocation(input, "7"));
}

void pam_and_plugstack(std::string_view input) {
  const Strings names{"pam.d/sshd", "pam.d/common", "plugstack.conf", "more/a.conf", "slurm.conf"};
  lint_files("pam", names, input);
}

void condor_config(std::string_view input) {
  lint_files("condor", {"condor_config", "condor_config.local", "config.d/10-gpus"}, input);
}

void pbs(std::string_view input) {
  const std::string folder = lint_files("pbs", {"pbs_cgroups.json", "pbs.conf", "aux/7.s.env"}, input);
  find_pbs_mom_home(Environment({text("PBS_CONF_FILE={}/pbs.conf", folder)}));
  succeeded(stock_hook_grant(sample_node(), folder, "7.s"));
  const Strings parts = parts_of(input, 5);
  succeeded(count_local_gpus({"7.s", "user1", "a", parts[3], parts[4]}));
}

void grid_engine(std::string_view input) {
  using namespace gridengine;
  const GpuResources resources(Config{});
  const Seat seat{1, 1, "n1"};
  if (const auto requests = parse_spooled_job(input, seat.job); succeeded(requests))
    succeeded(share_of(*requests, resources, seat));
  if (const auto share = share_in_qstat(input, resources, seat); succeeded(share))
    succeeded(gpus_named(sample_node(), share->names));
  if (const auto share = share_in_variables(lines_of(input), resources); succeeded(share) && *share)
    succeeded(gpus_named(sample_node(), (*share)->names));
  const Table table = parse_table(input, "file");
  check_cluster({table, table, resources});
}

// Settings of LSF and Torque, then a GPU file, qstat's output, a resource set and a bare list.
void numbered(std::string_view input) {
  lint_files("numbered", {"lsb.queues", "mom_priv/config"}, input);
  const Strings parts = parts_of(input, 6);
  for (const Result<Positions>& positions :
       {parse_torque_gpu_file(parts[2], {"a"}), parse_torque_job_status(parts[3], {"a"}),
        parse_flux_resources(parts[4], 1), parse_positions(parts[5])}) {
    if (!succeeded(positions)) continue;
    for (const auto count : {counting_all, counting_reachable, counting_all_or_minors}) {
      const Result<Refs> gpus = count(sample_node(), *positions);
      if (succeeded(gpus)) require(gpus->size() == positions->size(), "a number names one GPU");
    }
  }
}

void gpu_ids(std::string_view input) {
  const Node& node = sample_node();
  if (const auto grant = choose_gpus(node, Grant{.gpus = job_gpus()}, input)) require_within_job(grant->gpus);
  const Result<Refs> gpus = parse_gpu_ids(node, input);
  if (!succeeded(gpus) || gpus->empty()) return;
  require_only_these_open(node, *gpus);
  require(has_text(input, "-") || gpus->size() == split(input, ',').size(), "an id names one GPU");
  require(parse_gpu_ids(node, join(node.ids_of(*gpus), ",")).value_or({}) == *gpus, "ids read back");
}

// A job's variables, one a line.
void variables(std::string_view input) {
  const Node& node = sample_node();
  Strings entries = lines_of(input);
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with(kMachineAdVariable); });
  entries.push_back(text("{}={}|{}", kHandDownVariable, host_name(), input));
  const Environment environment(entries);
  succeeded(read_hand_down(node, environment, enclosing_job({.environment = environment})));
  succeeded(condor_grant(node, environment));
  plan_variables(node, {job_gpus(), job_gpus(), FenceKind::cgroup2}, environment);
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"})
    read_mask(node, name, environment.get(name).value_or(""), node.whole_gpus());

  const Result<SlurmGpuList> list = SlurmGpuList(node, {.autodetect = "nvml", .assigns_gpus = true});
  for (const uint32_t id : {0U, 0xfffffffbU}) {
    const SlurmStep step{id, environment, input.size() % 2 == 0};
    const auto gpus =
        gpus_of_step(step, list, job_gpus(), [] { return fail("the prolog's record will do"); });
    if (succeeded(gpus)) require_within_job(gpus->gpus);
    require_within_job(gpus_of_task({}, list, job_gpus(), job_gpus(), environment));
  }
}

void driver_files(std::string_view input) {
  const Strings names{"proc/driver/nvidia/gpus/0000:0a:00.0/information",
                      "proc/devices",
                      "sys/class/kfd/kfd/topology/nodes/1/properties",
                      "sys/class/kfd/kfd/topology/nodes/2/properties",
                      "sys/class/drm/renderD128/device/uevent",
                      "proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci0/access"};
  const Result<Node> node = read_inventory(write_files("driver", names, input));
  if (!succeeded(node)) return;
  const Plan plan = make_plan(*node, {});
  for (const GpuRef& ref : node->smallest_parts(node->whole_gpus())) {
    require(node->at_address(node->address_of(ref)) == ref, "an address names one GPU");
    for (const DeviceNode& device : node->nodes_of(ref))
      require(plan.closes(device.number), "with no GPU granted, every node is closed");
    plan_variables(*node, {{ref}, {ref}, FenceKind::cgroup2}, {});
  }
}

void cgroups(std::string_view input) {
  const Strings parts = parts_of(input, 3);
  const CgroupPaths paths = parse_cgroup_paths(parts[0]);
  enclosing_job({.cgroups = paths});
  parse_cgroup_mounts(parts[1]);
  const Plan plan = make_plan(sample_node(), job_gpus());
  const auto rules = rules_for(parts[2], plan);
  if (!succeeded(rules)) return;
  for (const DeviceRule& rule : *rules) {
    const auto numbers = cut(words(rule.entry).at(1), ':').value();
    const auto major_number = parse_number<uint32_t>(numbers.first);
    // A wildcard takes in this minor, which the plan closes under each of its majors.
    const uint32_t minor_number = parse_number<uint32_t>(numbers.second).value_or(3);
    require(!rule.allow || (major_number && !plan.closes({*major_number, minor_number})),
            "no rule allows a closed device");
  }
}

void libraries(std::string_view input) {
  for (const std::string& path : doctor::cached_paths(input, "libcuda.so.1"))
    require(has_text(input, path), "a path comes from the cache");
  require_printable(doctor::driver_version_in(input));
  exported_number(input, "plugin_version");
  for (const SeenDevice& device : decode_answer(parse_json(input).value_or({})).devices)
    identify(sample_node(), device);
}

void cdi(std::string_view input) {
  const Node& node = sample_node();
  const std::vector<container::CdiDevice> devices = container::parse_cdi(input);
  for (const GpuRef& ref : job_gpus()) container::cdi_name_of(node, ref, devices);
  for (const container::CdiDevice& device : devices) container::gpus_of(node, device);
}

// A command line, one word a line; then what every file holds and every program prints.
Result<void> start_container(const Strings& command, const std::string& content) {
  using namespace container;
  const auto look = [](const std::string& path) {
    return std::optional(FileFacts{path, mode_t(path.starts_with("/dev/") ? S_IFCHR : S_IFREG) | 0777U, 44});
  };
  const auto answer = [&](const auto&) { return content; };
  const auto list = [](const std::string& folder) { return Words{folder + "/a.yaml"}; };
  const Host host{
      content.size() % 2 == 1, Environment({"PATH=/bin", "HOME=/h"}), "/h", look, answer, list, answer};
  const ContainerRuntime& runtime = *TRY(runtime_of(command.front(), host));
  Invocation invocation = TRY(parse_invocation(runtime.syntax, command));
  if (invocation.starts) TRY(runtime.examine(invocation, host));
  if (!invocation.starts) return {};

  const Node& node = sample_node();
  Grant grant{Job{"slurm", "7"}, job_gpus()};
  grant.gpus = TRY(take_gpu_requests(invocation, node, grant, host));
  require_within_job(grant.gpus);
  const Plan plan = make_plan(node, grant.gpus);
  const auto changes = [&](FenceKind kind) {
    return plan_variables(node, {grant.gpus, grant.gpus, kind}, {});
  };
  const Start start =
      TRY(rewrite(runtime, {invocation, node, grant, plan, host, FenceKind::cgroup2, changes}));
  require(std::mismatch(invocation.rest.rbegin(), invocation.rest.rend(), start.command.rbegin(),
                        start.command.rend())
                  .first == invocation.rest.rend(),
          "the image and its command are left alone");
  return {};
}

void container_line(std::string_view input) {
  const Strings parts = parts_of(input, 2);
  if (const Strings command = lines_of(parts[0]); !command.empty())
    succeeded(start_container(command, parts[1]));
}

void records(std::string_view input) {
  if (const Result<LeaseFile> lease = decode_lease_file(1, 0, input); succeeded(lease))
    require(succeeded(decode_lease_file(1, 0, encode_lease_file(*lease))), "a lease reads back");
  if (const Result<TicketFile> file = decode_ticket_file(1, 0, input); succeeded(file)) {
    require(succeeded(decode_ticket_file(1, 0, encode_ticket_file(*file))), "a ticket reads back");
    const Supply supply{{{"0000:0a:00.0", {}}, {"0000:1a:00.0", {}}}};
    require(share_of(file->ticket.need, 1, supply).gpus.size() <= 2, "a ticket gets no more than there is");
  }
  succeeded(Ledger(write_files("ledger", {"holds/slurm-7.json"}, input)).find("slurm", "7"));
}

void detached_run(std::string_view input) {
  logind_kills(input, "ann");
  if (const Result<RunRecord> run = decode_run(input); succeeded(run))
    require(decode_run(submission_line(*run)).value_or({}).id == run->id, "a run's record reads back");
}

void ray_messages(std::string_view input) {
  if (const auto order = ray::parse_order(input); succeeded(order))
    require(succeeded(ray::parse_order(ray::order_line(*order))), "an order reads back");
  if (const auto event = ray::parse_event(input)) succeeded(ray::judge_check(*event, 2, {}));
}

void service(std::string_view input) {
  const Result<Json> request = parse_packet(input);
  if (!succeeded(request)) return require_printable(request.error().describe());
  const Result<Need> need = need_in(*request, sample_node());
  if (succeeded(need)) {
    const Share share = share_of(*need, 1, supply_of(sample_node(), {}));
    require(share.is_enough && share.gpus.size() == need->count,
            "an idle machine meets any need that is accepted");
    require(decode_need(encode_need(*need)).pools == need->pools, "a need reads back");
  }
  Refs gpus;
  for (const std::string& address : list_at(*request, "gpus")) {
    if (const auto ref = sample_node().at_address(address)) gpus.push_back(*ref);
  }
  require_only_these_open(sample_node(), gpus);
}

// A process's status, stat and limits, then the name that it gave itself.
void proc_files(std::string_view input) {
  const Strings parts = parts_of(input, 4);
  if (parse_proc_status(parts[0])) require(has_text(parts[0], "Uid"), "an owner is never assumed");
  parse_proc_stat(parts[1]);
  parse_lock_limit(parts[2]);
  const auto stat = parse_proc_stat(text("7 ({}) S 5 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 900 0", parts[3]));
  require(
      stat && stat->name == parts[3] && stat->state == 'S' && stat->parent == 5 && stat->start_tick == 900,
      "no name changes the other fields");
}

// A command line, one word a line.
void options(std::string_view input) {
  Strings given = lines_of(input.substr(0, input.find('\0')));
  given.insert(given.begin(), "run");
  const std::vector<cli::Option> table{
      {"gpus", 'g', "N|all"}, {"gpu-ids", 'G', "IDS"}, {"fence", 0, "auto|env"}, {"dry-run"}};
  for (const cli::Purpose purpose : {cli::Purpose::launch, cli::Purpose::inspect}) {
    std::vector<char*> argv(given.size() + 1);
    std::transform(given.begin(), given.end(), argv.begin(), [](std::string& word) { return word.data(); });
    const auto arguments = cli::parse_arguments({"run", purpose, "", "COMMAND", table},
                                                static_cast<int>(given.size()), argv.data());
    if (!succeeded(arguments)) continue;
    require(contains(Strings{"auto", "env"}, arguments->value("fence").value_or("env")),
            "choices are checked");
    require(purpose != cli::Purpose::launch ||
                std::equal(arguments->operands.rbegin(), arguments->operands.rend(), given.rbegin()),
            "the command and its arguments are left alone");
  }
}

void simulated_node(std::string_view input) {
  const Result<sim::NodeSpec> node = sim::parse_node("fuzzed", input);
  if (!succeeded(node)) return;
  std::set<std::string> addresses;
  std::set<unsigned> drm_minors;
  for (const sim::Card& card : node->cards) {
    require(addresses.insert(card.pci.name()).second, "no two cards share an address");
    for (const sim::DrmMinors& minors : card.drm) {
      require(drm_minors.insert(minors.card).second &&
                  (!minors.render || drm_minors.insert(*minors.render).second),
              "no two nodes share a number");
    }
  }
}

void node_reports(std::string_view input) {
  summary::Reading reading;
  summary::read_reports(input, "fuzzed", reading);
  require(reading.reports.size() + reading.damaged.size() <= lines(input).size(), "no line counts twice");
  for (const summary::Group& group : summary::group_reports(reading.reports))
    require(!summary::host_list(group.nodes).empty(), "every group names a node");
}

void history_lines(std::string_view input) {
  for (const std::string_view line : lines(input)) {
    history::Record quick, slow;
    const bool is_sound = history::parse_record_slowly(line, slow);
    require(history::parse_record(line, quick) == is_sound && (!is_sound || quick == slow),
            "both readers agree");
    if (!is_sound) continue;
    history::Report report(history::Format::json, history::Grouping::none, 0, {},
                           [](uid_t) { return "user"; });
    report.add(quick);
    report.finish();
    require(static_cast<bool>(parse_json(report.output)), "a record is listed as valid JSON");
  }
}

void account_files(std::string_view input) {
  require(monitor::system_accounts(input).last < UINT32_MAX, "system accounts are uids");
  for (const Pass& pass : monitor::named_accounts({}, input, [](const std::string&) { return 1000; }))
    require(0 < pass.first && pass.first <= pass.last && pass.last < UINT32_MAX,
            "a range holds uids, and not root's");
}

constexpr std::array kTargets{
    Target{"history", history_lines, "status/history/record.cpp"},
    Target{"accounts", account_files, "monitor/accounts.cpp"},
    Target{"values", small_values, "base/duration.cpp base/quote.cpp node/pci.cpp fence/ssh_config.cpp"},
    Target{"size_and_time", size_and_time, "base/size.cpp base/local_time.cpp"},
    Target{"json", json, "base/json.cpp schedulers/pbs/json_damage.cpp"},
    Target{"toml", toml_and_apptainer, "formats/config.cpp formats/apptainer.cpp lint/containers.cpp"},
    Target{"classad", classad, "schedulers/htcondor/classad.cpp schedulers/htcondor/grant.cpp"},
    Target{"slurm", slurm_files, "schedulers/slurm/*conf*.cpp schedulers/slurm/lint/*.cpp"},
    Target{"hostlist", hostlist, "formats/hostlist.cpp"},
    Target{"scontrol", scontrol, "schedulers/slurm/controller.cpp"},
    Target{"pam", pam_and_plugstack,
           "formats/pam.cpp schedulers/slurm/plugstack.cpp schedulers/slurm/lint/rules.cpp"},
    Target{"condor", condor_config, "schedulers/htcondor/*.cpp"},
    Target{"pbs", pbs, "schedulers/pbs/*.cpp"},
    Target{"gridengine", grid_engine, "schedulers/gridengine/*.cpp"},
    Target{"numbered", numbered,
           "schedulers/numbering.cpp schedulers/lsf/*.cpp schedulers/torque/*.cpp schedulers/flux/*.cpp"},
    Target{"gpu_ids", gpu_ids, "node/gpu_ids.cpp"},
    Target{"variables", variables, "doctor/masks.cpp plan/variables.cpp schedulers/*/grant.cpp"},
    Target{"driver", driver_files, "node/nvidia.cpp node/amd.cpp node/drm.cpp"},
    Target{"cgroups", cgroups, "process/cgroups.cpp fence/device_list.cpp schedulers/*/witness.cpp"},
    Target{"libraries", libraries, "doctor/libraries.cpp formats/elf.cpp node/runtimes.cpp"},
    Target{"cdi", cdi, "container/cdi.cpp"},
    Target{"container", container_line, "container/*.cpp"},
    Target{"records", records, "launch/leases/records.cpp holds/hold.cpp"},
    Target{"summary", node_reports, "summary/*.cpp"},
    Target{"runs", detached_run, "launch/runs/journal.cpp launch/runs/logout.cpp"},
    Target{"ray", ray_messages, "ray/messages.cpp"},
    Target{"proc", proc_files, "process/proc_files.cpp"},
    Target{"options", options, "cli/command.cpp launch/choice.cpp"},
    Target{"sim", simulated_node, "../sim/spec.cpp"},
    Target{"service", service, "fence/service_protocol.cpp"},
};

}  // namespace

std::span<const Target> targets() {
  return kTargets;
}

}  // namespace gpufence::fuzz
