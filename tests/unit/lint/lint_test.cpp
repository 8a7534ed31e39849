// Every test starts from one healthy site, and changes a little of it.
#include "lint/lint.h"

#include <gmock/gmock.h>

#include <fstream>

#include "base/files.h"
#include "base/text.h"
#include "support/tree.h"

namespace gpufence::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* kSlurm = "slurm.conf";
constexpr const char* kNodes = "nodes.conf";
constexpr const char* kGres = "gres.conf";
constexpr const char* kCgroup = "cgroup.conf";
constexpr const char* kPlugins = "plugstack.conf";
constexpr const char* kSshd = "pam.d/sshd";
constexpr const char* kSession = "pam.d/common-session";
constexpr const char* kPbs = "pbs_cgroups.json";
constexpr const char* kCondor = "condor_config.local";
constexpr const char* kApptainer = "apptainer.conf";
constexpr const char* kSingularity = "singularity.conf";
constexpr const char* kToolkit = "nvidia-container-runtime/config.toml";

// Replaces the first `from` in a file. An empty one is at its start.
struct Edit {
  const char* file;
  std::string from;
  std::string to;
};

class Site {
 public:
  explicit Site(const std::vector<Edit>& edits = {}) {
    std::filesystem::copy(GPUFENCE_SOURCE_DIR "/tests/unit/lint/healthy", tree_.root(),
                          std::filesystem::copy_options::recursive);
    for (const Edit& edit : edits) apply(edit, 0);
  }

  // From `line` on.
  void apply(const Edit& edit, int line) const {
    std::string content = read_file(path(edit.file)).value_or("");
    const size_t start = line == 0 ? 0 : lines(content).at(line - 1).data() - content.data();
    tree_.write(edit.file, content.replace(content.find(edit.from, start), edit.from.size(), edit.to));
  }

  std::string path(const std::string& name) const { return tree_.path(name); }

  // With paths inside the site.
  std::vector<Finding> findings(const std::vector<std::string>& names = {""}) const {
    std::vector<std::string> paths;
    paths.reserve(names.size());
    for (const std::string& name : names) paths.push_back(path(name));
    std::vector<Finding> all = must(lint::check(paths)).findings;
    for (Finding& finding : all) finding.file.erase(0, path("").size());
    return all;
  }

 private:
  Tree tree_;
};

std::string brief(const std::vector<Finding>& findings) {
  std::vector<std::string> all;
  all.reserve(findings.size());
  for (const Finding& one : findings) {
    all.push_back(text("{} {} {}:{}", severity_name(one.severity), one.id, one.file, one.line));
  }
  return join(all, "; ");
}

std::string found_after(const std::vector<Edit>& edits) {
  return brief(Site(edits).findings());
}

// The faults must give that one finding. Then, where it points, `from` is replaced with words from its fix,
// or removed if the fix says so, and the finding must go.
void expect_cure(const std::vector<Edit>& faults, const std::string& expected, const std::string& from,
                 const std::string& to) {
  SCOPED_TRACE(expected);
  const Site site(faults);
  const std::vector<Finding> findings = site.findings();
  ASSERT_EQ(brief(findings), expected);
  EXPECT_THAT(findings[0].fix, HasSubstr(to));
  if (to.empty()) {
    EXPECT_THAT(findings[0].fix, ::testing::ContainsRegex("remove|comment this line out|once"));
  }
  site.apply({findings[0].file.c_str(), from, from.empty() ? to + "\n" : to}, findings[0].line);
  EXPECT_EQ(brief(site.findings()), "");
}

// For a fault that one edit makes, and that the fix replaces.
void expect_cure(const Edit& fault, const std::string& expected, const std::string& to) {
  expect_cure({fault}, expected, fault.to, to);
}

TEST(Lint, FindsNothingAtAHealthySite) {
  const Site site;
  EXPECT_EQ(brief(site.findings()), "");
  EXPECT_EQ(must(lint::check({site.path("")})).files.size(), 12U);
}

TEST(SlurmRules, ConstrainDevices) {
  const std::string on = "ConstrainDevices=yes";
  expect_cure({kCgroup, on, "constraindevices = Down"}, "error slurm-constrain-devices-off cgroup.conf:2",
              on);
  expect_cure({kCgroup, on, ""}, "error slurm-constrain-devices-off cgroup.conf:0", on);
  expect_cure({kCgroup, "ConstrainCores=yes", "CgroupPlugin=disabled"},
              "error slurm-constrain-devices-off cgroup.conf:1", "CgroupPlugin=autodetect");
  EXPECT_EQ(found_after({{kCgroup, "", "ConstrainDevices=no\n"}}), "");
  const Site site;
  std::filesystem::remove(site.path(kCgroup));
  EXPECT_EQ(brief(site.findings()), "error slurm-constrain-devices-off cgroup.conf:0");
}

TEST(SlurmRules, ClusterSettings) {
  expect_cure({kSlurm, "TaskPlugin=cgroup", "TaskPlugin=affinity"},
              "error slurm-task-cgroup-missing slurm.conf:3", "TaskPlugin=affinity,task/cgroup");
  expect_cure({kSlurm, "TaskPlugin=cgroup", "TaskPlugin=task/none"},
              "error slurm-task-cgroup-missing slurm.conf:3", "TaskPlugin=task/cgroup,task/affinity");
  expect_cure({kSlurm, "GresTypes=mps,gpu", "GresTypes=mps,gpus"},
              "error slurm-gres-types-missing slurm.conf:4", "GresTypes=mps,gpus,gpu");
  expect_cure({kSlurm, "SelectType=select/cons_tres", "SelectType=select/linear"},
              "warning slurm-select-not-cons-tres slurm.conf:5", "SelectType=select/cons_tres");
  expect_cure({kSlurm, "# A healthy site", "SallocDefaultCommand=\"srun --pty sh\""},
              "error slurm-salloc-default-command slurm.conf:1", "LaunchParameters=use_interactive_step");
}

TEST(SlurmRules, SshLogins) {
  expect_cure({kSlurm, "PrologFlags=Contain", "PrologFlags=Alloc"},
              "error slurm-adopt-needs-contain slurm.conf:6", "PrologFlags=Alloc,Contain");
  EXPECT_EQ(found_after({{kSlurm, "=Contain", "=runinjob"}}), "");
  const std::string systemd = "-session optional /lib/security/pam_systemd.so\n";
  expect_cure({kSession, "", systemd}, "error slurm-pam-systemd-conflict pam.d/common-session:1", "");
  EXPECT_EQ(found_after({{kSession, "", "session [success=ignore default=1] pam_succeed_if.so\n" + systemd}}),
            "");
  EXPECT_EQ(found_after({{kSession, "", systemd}, {kSshd, "-account", "#"}, {kSlurm, "=Contain", "=Alloc"}}),
            "");
}

TEST(SlurmRules, AreSilentWithoutAGpuNode) {
  EXPECT_EQ(found_after({{kSlurm, "Include", "NodeName=c1 Feature=gpu Gres=gpumem:4\n#"},
                         {kCgroup, "Devices=yes", "Devices=no"},
                         {kGres, "", "AutoDetect=off\n"}})
                .find("error"),
            std::string::npos);
}

TEST(SlurmRules, GpusThatNoNodeOffers) {
  const std::string gpus = "Name=gpu File=/dev/nvidia[0-2]\n";
  const std::string expected = "warning slurm-gres-not-offered gres.conf:1";
  EXPECT_EQ(found_after({{kGres, "", "NodeName=login " + gpus}}), expected);
  EXPECT_EQ(found_after({{kGres, "", "NodeName=login " + gpus}, {kSlurm, "", "MaxNodeCount=99\n"}}), "");
  EXPECT_EQ(found_after({{kGres, "r1n[1-4],r2n", "gone,r1n[1-4],r2n"}}), "");
  EXPECT_EQ(found_after({{kGres, "r1n[1-4],r2n", "login,r1n[1-4],r2n"}}),
            "warning slurm-gres-not-offered gres.conf:3");
  const Site site({{kSlurm, "Include", "NodeName=n1\n#"}});
  std::ofstream(site.path(kGres)) << gpus;
  EXPECT_EQ(brief(site.findings()), expected);
  EXPECT_THAT(site.findings().at(0).fix, HasSubstr("Gres=gpu:3"));
}

TEST(SlurmRules, AreNotesWhereTheAdapterFences) {
  const Edit off{kCgroup, "Devices=yes", "Devices=no"};
  const Edit plugin{kSlurm, "=cgroup", "=affinity"};
  const Edit adapter{"more/a.conf", "", "required /usr/lib/gpufence/spank_gpufence.so"};
  const std::string notes =
      "note slurm-constrain-devices-off cgroup.conf:2; note slurm-task-cgroup-missing slurm.conf:3";
  EXPECT_EQ(found_after({off, plugin, adapter, {kPlugins, "", "include /etc/slurm/more/*.conf\n"}}), notes);
  EXPECT_EQ(
      found_after({off, plugin, adapter, {kSlurm, "PartitionName", "PlugStackConfig=/etc/more/a.conf\n#"}}),
      notes);
  EXPECT_THAT(found_after({off, adapter}), ::testing::StartsWith("error"));
}

TEST(SlurmRules, PointOutWhatConstrainDevicesLeavesOpen) {
  const Edit plain{kGres, "MultipleFiles=/dev/nvidia0,/dev/dri/renderD128", "File=/dev/nvidia0"};
  EXPECT_EQ(found_after({plain}), "note slurm-graphics-open cgroup.conf:2");
  EXPECT_EQ(found_after({{kGres, "oneapi", "nvml"}}), "note slurm-graphics-open cgroup.conf:2");
  EXPECT_EQ(found_after({plain, {kPlugins, "", "required spank_gpufence.so\n"}}), "");
}

TEST(SlurmRules, AUserNamespaceBreaksThePlugin) {
  const Edit adapter{kPlugins, "", "optional spank_gpufence.so\n"};
  const Edit type{kSlurm, "", "NamespaceType=namespace/linux\n"};
  const Edit flags{"namespace.yaml", "", "defaults:\r\n  clone_ns_flags:\r\n    - \"CLONE_NEWUSER\"\r\n"};
  EXPECT_EQ(found_after({adapter, type, flags}), "error slurm-user-namespace namespace.yaml:3");
  EXPECT_EQ(found_after({adapter, type, flags, {"namespace.yaml", "- ", "# - "}}), "");
  EXPECT_EQ(found_after({adapter, flags}), "");
  EXPECT_EQ(found_after({type, flags}), "");
}

TEST(GresRules, MissingFiles) {
  EXPECT_THAT(Site({{kNodes, "arc[08-11]", "arc08-11"}}).findings().at(0).message,
              HasSubstr("lost its brackets"));
  const Edit adapter{kPlugins, "", "required spank_gpufence.so\n"};
  const Edit node{kNodes, "", "NodeName=NODES Gres=gpu:4\n"};
  expect_cure({adapter, node}, "error slurm-gres-file-missing gres.conf:0", "",
              "NodeName=NODES Name=gpu File=/dev/nvidia[0-3]");
  expect_cure({adapter, node, {kGres, "", "NodeName=NODES Name=gpu Count=3\n"}},
              "error slurm-gres-file-missing gres.conf:1", "Count=3", "File=/dev/nvidia[0-3]");
  EXPECT_EQ(found_after({node, {kGres, "", "AutoDetect=rsmi\n"}}), "");
  EXPECT_EQ(found_after({{kGres, "=oneapi", "=off"}, {kGres, "", "AutoDetect=rsmi\n"}}),
            "error slurm-gres-file-missing gres.conf:0");
}

TEST(GresRules, TypesAndCounts) {
  expect_cure({kNodes, "gpu:mi210:4", "gpu:mi2:4"}, "error slurm-gres-type-mismatch nodes.conf:3",
              "gpu:MI210:4");
  expect_cure({kNodes, "gpu:mi210:4", "gpu:mi210:5"}, "error slurm-gres-count-mismatch nodes.conf:3",
              "gpu:MI210:4");
  expect_cure({kNodes, "gpu:mi210:4", "gpu"}, "warning slurm-gres-count-mismatch nodes.conf:3", "gpu:4");
  expect_cure({kNodes, "gpu:a:1,gpu:b:1", "gpu:a:2"}, "error slurm-gres-count-mismatch nodes.conf:5",
              "gpu:a:1,gpu:b:1");
  expect_cure({kNodes, "gpu:a:1,gpu:b:1", "gpu:a:1"}, "warning slurm-gres-count-mismatch nodes.conf:5",
              "gpu:a:1,gpu:b:1");
  expect_cure({kGres, "Count=2", "Count=3"}, "error slurm-gres-count-mismatch gres.conf:2", "Count=2");
  EXPECT_EQ(
      found_after({{kNodes, "gpu:mi210:4", "gpu:9"}, {kGres, "", "NodeName=r[1-2]n[1-4] AutoDetect=rsmi\n"}}),
      "");
}

TEST(GresRules, CompareEachNodeWithItsOwnLines) {
  const std::vector<Finding> findings = Site({{kGres, "r1n[1-4],r2n[1-4]", "r1n[1-4],r2n[1-2]"}}).findings();
  ASSERT_EQ(brief(findings), "error slurm-gres-count-mismatch nodes.conf:3");
  EXPECT_THAT(findings[0].message,
              HasSubstr("r2n3 (and 1 more node) has 4 GPUs of type mi210 in Gres= but 2"));
  EXPECT_THAT(Site({{kGres, "D[130-131]", "D130-131"}}).findings().at(0).message,
              HasSubstr("lost its brackets"));
}

TEST(GresRules, DuplicatesAndRenderNodes) {
  expect_cure({{kGres, "[130-131]", "[129,130-131]"}, {kGres, "", "AutoDetect=rsmi\n"}},
              "error slurm-gres-file-duplicate gres.conf:4", "129,", "");
  EXPECT_EQ(found_after({{kGres, "nvidia1,/dev/dri/renderD129", "nvidia0,/dev/dri/renderD129"}}), "");
  expect_cure({kGres, "File=/dev/dri/renderD[128-129]", "File=/dev/dri/card[1-2]"},
              "error slurm-render-node-missing gres.conf:2", "File=/dev/dri/renderD[128-129]");
  EXPECT_EQ(found_after({{kGres, "", "NodeName=retired Name=gpu File=/dev/kfd Count=9\n"}}), "");
}

TEST(GresRules, MasksAndAutoDetect) {
  const std::string flags = "Flags=amd_gpu_env";
  const std::string both =
      "warning slurm-amd-masks-stacked gres.conf:2; warning slurm-amd-masks-stacked gres.conf:3";
  EXPECT_EQ(found_after({{kGres, flags, ""}}), both);
  EXPECT_EQ(found_after({{kGres, flags, flags + ",nvidia_gpu_env"}}), both);
  EXPECT_EQ(found_after({{kGres, flags, "Flags=no_gpu_env"}}), "");
  expect_cure({{kGres, "[130-131]", "[130-131] Flags=explicit"}},
              "warning slurm-amd-masks-stacked gres.conf:3", "Flags=explicit", flags);
  expect_cure({{kGres, "AutoDetect=oneapi", "AutoDetect=intel"}},
              "error slurm-autodetect-invalid gres.conf:7", "intel", "oneapi");
  EXPECT_EQ(found_after({{kGres, "", "AutoDetect=yes\n"}}), "error slurm-autodetect-invalid gres.conf:1");
}

TEST(PbsRules, DevicesDisabled) {
  const std::string on = R"("enabled": true)";
  expect_cure({kPbs, on, R"("enabled": false)"}, "warning pbs-devices-disabled pbs_cgroups.json:4", on);
  expect_cure({{kPbs, "{", R"({"enabled": false,)"}}, "warning pbs-devices-disabled pbs_cgroups.json:1",
              R"("enabled": false)", on);
  EXPECT_EQ(found_after({{kPbs, "devices", "other"}}), "warning pbs-devices-disabled pbs_cgroups.json:0");
  EXPECT_EQ(found_after({{kPbs, on, R"("enabled": "vntype in: gpu")"}}), "");
  EXPECT_EQ(found_after({{kPbs, on, R"("enabled": false, "include_hosts": ["n1"])"}}), "");
  EXPECT_EQ(
      found_after(
          {{kPbs, "true", "false"}, {kPbs, "{", R"({"discover_gpus": false,)"}, {kPbs, "c 195:* m", "a"}}),
      "");
}

TEST(PbsRules, EntriesThatOpenGpus) {
  for (const char* entry : {R"("a")", R"("a *:* m")", R"("c *:* rwm")", R"("c 195:* w")", R"("c 195:253 r")",
                            R"(["nvidia3", "rw"])", R"(["/dev/nvidiactl", "rwm", "*"])"}) {
    expect_cure({kPbs, R"("c 195:* m",)", text("{},", entry)}, "error pbs-allow-all pbs_cgroups.json:6", "");
  }
  for (const char* entry :
       {R"("b *:* rwm")", R"("c 195:254 rw")", R"(["nvidia0", "m"])", R"(["nvidiactl", "rwm"])"}) {
    EXPECT_EQ(found_after({{kPbs, R"("c 195:* m")", entry}}), "") << entry;
  }
}

TEST(PbsRules, DevicesThatJobsNeed) {
  const std::string loop = R"(["loop0", "rwm", "*"])";
  expect_cure({kPbs, loop, R"(["loop0", "rwm"])"}, "warning pbs-loop-denied pbs_cgroups.json:0",
              R"("b 7:* rwm", ["loop-control", "rwm"])");
  EXPECT_EQ(found_after({{kPbs, loop, R"("b 7:* rm")"}}), "warning pbs-loop-denied pbs_cgroups.json:0");
  const std::string uvm = R"(["nvidia-uvm", "rwm"])";
  expect_cure({kPbs, uvm, R"(["nvidia-uvm-tools", "rwm"])"}, "error pbs-uvm-denied pbs_cgroups.json:0", uvm);
  EXPECT_EQ(found_after({{kPbs, uvm, R"(["nvidia-uvm-tools", "rwm", "*"])"}}), "");
  EXPECT_EQ(found_after({{kPbs, uvm, R"("c 511:* rw")"}}), "");
}

TEST(PbsRules, MalformedEntries) {
  EXPECT_THAT(Site({{kPbs, "c 195", "c\u00a0195"}}).findings().at(0).message, HasSubstr("no-break space"));
  for (const char* entry : {R"("c 195 rwm")", R"("x 1:1 r")", R"("c 1:1 rwx")", R"(["fuse"])",
                            R"(["fuse", 7])", R"(["fuse", "rw", "all"])", R"({"fuse": "rw"})", "null"}) {
    expect_cure({kPbs, R"("c 195:* m")", entry}, "error pbs-allow-entry-malformed pbs_cgroups.json:6",
                R"(["fuse", "rwm"])");
  }
  EXPECT_THAT(Site({{kPbs, R"("c 195:* m")", R"("fuse", "rwm")"}}).findings().at(0).message,
              HasSubstr("lost its inner brackets"));
}

TEST(CondorRules, GpusNotAdvertised) {
  for (const char* value : {"", "False", "0", "TRUE", "$(NOTHING)"}) {
    expect_cure({{kCondor, "", text("STARTD.STARTD_DETECT_GPUS = {}\n", value)}},
                "warning condor-gpus-not-advertised condor_config.local:1", "", "use feature : GPUs");
  }
  const Edit off{kCondor, "", "STARTD_DETECT_GPUS = false\n"};
  EXPECT_EQ(found_after({off, {kCondor, "", "USE Feature:Other(a, b), gpus(-extra)\n"}}), "");
  EXPECT_EQ(found_after({off, {kCondor, "", "MACHINE_RESOURCE_GPUs = CUDA0\n"}}), "");
  EXPECT_NE(found_after({off, {kCondor, "", "use feature : GPUsMonitor\n"}}), "");
  expect_cure({kCondor, "gpus", "tapes"}, "warning condor-gpus-not-advertised condor_config.local:3", "GPUs");
}

TEST(CondorRules, HidingOff) {
  const Edit off{kCondor, "", "Starter_Hide_GPU_Devices = $(STRICT:0)\n"};
  expect_cure(off, "error condor-hiding-off condor_config.local:1", "");
  expect_cure({kCondor, "", "BASE_CGROUP =\n"}, "error condor-hiding-off condor_config.local:1", "");
  EXPECT_EQ(found_after({{"config.d/50-gpu", "", off.to}}), "error condor-hiding-off config.d/50-gpu:1");
  EXPECT_EQ(found_after({{kCondor, "", "STARTER.STARTER_HIDE_GPU_DEVICES = true\n" + off.to}}), "");
  EXPECT_EQ(found_after({{kCondor, "", "BASE_CGROUP = $ENV(GROUP)\n"}}), "");
  EXPECT_EQ(found_after({{kCondor, "", off.to + "USER_JOB_WRAPPER = $(LIBEXEC)/gpufence/wrapper\n"}}),
            "note condor-hiding-off condor_config.local:1");
}

TEST(ContainerRules, LoopDevices) {
  const Edit low{kSingularity, "max loop devices = 64", "max loop devices = 63"};
  expect_cure(low, "warning apptainer-loop-devices-low singularity.conf:2", "max loop devices = 256");
  expect_cure({low}, "warning apptainer-loop-devices-low singularity.conf:2", "",
              "shared loop devices = yes");
  EXPECT_EQ(found_after({low, {kSingularity, "setuid = yes", "setuid = no"}}), "");
  const Edit limited{kApptainer, "", "limit container paths = /images\n"};
  EXPECT_EQ(found_after({limited}), "warning apptainer-loop-devices-low apptainer.conf:3");
  EXPECT_EQ(found_after({{kApptainer, "", "allow setuid-mount squashfs = yes\n"}}),
            "warning apptainer-loop-devices-low apptainer.conf:3");
  EXPECT_EQ(found_after({limited, {kApptainer, "", "allow setuid-mount squashfs = no\n"}}), "");
}

TEST(ContainerRules, ToolkitVariable) {
  const std::string off = "accept-nvidia-visible-devices-envvar-when-unprivileged = false";
  const std::string expected = text("warning nvidia-toolkit-envvar-unprivileged {}:", kToolkit);
  expect_cure({{kToolkit, "false", "true"}}, expected + "2", "= true", "= false");
  expect_cure({{kToolkit, off, "[table]\n" + off}}, expected + "0", "", off);
  EXPECT_EQ(found_after({{kToolkit, off, ""}, {kToolkit, "true", "false"}}), "");
}

void expect_syntax(const Edit& fault, int line, const std::string& message) {
  const std::vector<Finding> findings = Site({fault}).findings();
  ASSERT_EQ(brief(findings), text("error syntax {}:{}", fault.file, line));
  EXPECT_THAT(findings[0].message, HasSubstr(message));
}

TEST(Syntax, NamesTheCauseAndSkipsTheRulesThatNeedTheFile) {
  expect_syntax({kGres, "[128-129]", "[128, 129]"}, 2, "'129] Count=2");
  expect_syntax({kGres, "[128-129]", "[128-129"}, 2, "a [ has no ]");
  expect_syntax({kGres, "[128-129]", "[128\u2013129]"}, 2, "typographic dash");
  expect_syntax({kGres, "Count=2", "Count=two"}, 2, "not a number");
  expect_syntax({kNodes, "gpu:mi210:4", "\u201cgpu:mi210:4\u201d"}, 3, "curly quotes");
  expect_syntax({kNodes, " \\", ""}, 4, "Gres is not on a NodeName line");
  expect_syntax({kCgroup, "Devices=yes", "Devices=on"}, 2, "not yes or no");
  expect_syntax({kCgroup, "yes\n", "yes "}, 1, "ConstrainDevices cannot follow ConstrainCores");
  expect_syntax({kCgroup, "", "\xef\xbb\xbf"}, 1, "byte order mark");
  expect_syntax({kSlurm, "=Contain", "="}, 6, "has no value");
  expect_syntax({kSlurm, "Include", " Include"}, 7, "very start of a line");
  expect_syntax({kSlurm, "nodes.conf", "absent.conf"}, 7, "No such file");
  expect_syntax({kNodes, "", "Include slurm.conf\n"}, 1, "include loop");
  expect_syntax({kSession, "", "@include sshd\n"}, 1, "include loop");
  expect_syntax({kSession, "required", "success=1 default=ignore"}, 1, "lost its brackets");
  expect_syntax({kSshd, "required pam_slurm", "required\u00a0pam_slurm"}, 2, "no-break space");
  expect_syntax({kCondor, "", "STARTER_HIDE_GPU_DEVICES = \u201ctrue\u201d\n"}, 1, "curly quotes");
  expect_syntax({kPlugins, "", "include plug*\n"}, 1, "include loop");
  expect_syntax({kToolkit, "false", "\"false\""}, 2, "not true or false");
  expect_syntax({kToolkit, "false", "False"}, 2, "not valid TOML");
  expect_syntax({kCondor, "", "STARTER_HIDE_GPU_DEVICES false\n"}, 1, "not NAME = value");
  expect_syntax({kSingularity, "= yes", "= Yes"}, 1, "not yes or no");
  expect_cure({{kPbs, "\"cgroup\"", "\u201ccgroup\""}}, "error syntax pbs_cgroups.json:2", "\u201c", "\"");
}

TEST(Syntax, RefusesWhatBelongsElsewhere) {
  expect_syntax({kGres, "", "GresTypes=gpu\n"}, 1, "cannot start with GresTypes");
  expect_syntax({kCondor, "", "STARTER_HIDE_GPU_DEVICES = \"FALSE\"\n"}, 1, "cannot be");
  const Site site;
  std::filesystem::remove(site.path(kSlurm));
  std::filesystem::create_symlink("/dev/zero", site.path(kSlurm));
  EXPECT_EQ(brief(site.findings()), "error syntax slurm.conf:0");
}

TEST(Syntax, NamesEveryKindOfDamageInPastedJsonAtOnce) {
  const Site site;
  std::ofstream(site.path(kPbs))
      << "{\n\u201ca\u201d: 1,\n\u201cb\u201d : ,\n\"c\":\u00a0True,\n"
         "\"d\": \"x\", \"y\",\n\"e\": \"it's # \u201cfine\u201d so\", // why\n\"f\": [1\n2],\n}\n";
  std::vector<std::string> found;
  for (const Finding& one : site.findings()) found.push_back(text("{} {}", one.line, one.fix));
  EXPECT_THAT(found, ElementsAre(HasSubstr("2 replace the curly"), "3 write [] there",
                                 "4 retype the spaces on this line; write true, false or null",
                                 HasSubstr("5 put [ and ]"), "6 remove the comment", "8 add the comma",
                                 "9 remove the comma after the last item"));
}

TEST(PbsRules, LostStars) {
  expect_cure({kPbs, R"("c 195:* m")", R"("b : m")"}, "error pbs-allow-entry-malformed pbs_cgroups.json:6",
              R"("b *:* m")");
  expect_cure({kPbs, R"("c 195:* m")", R"("c 195: m")"}, "error pbs-allow-entry-malformed pbs_cgroups.json:6",
              R"("c 195:* m")");
}

TEST(Lint, RaisesNoErrorAboutGpusAtASiteThatHasNone) {
  EXPECT_EQ(found_after({{kCondor, "MACHINE_RESOURCE_NAMES = licences, gpus", ""},
                         {kCondor, "", "# no GPUs\nBASE_CGROUP =\n"}}),
            "note condor-hiding-off condor_config.local:2");
  EXPECT_EQ(found_after({{kPbs, "{", R"({"discover_gpus": false,)"},
                         {kPbs, "c 195:* m", "c *:* rwm"},
                         {kPbs, "nvidia-uvm", "null"}}),
            "");
}

TEST(Syntax, LeavesTheOtherRulesRunning) {
  EXPECT_EQ(found_after({{kGres, "", "junk\n"}, {kCgroup, "Devices=yes", "Devices=no"}}),
            "error slurm-constrain-devices-off cgroup.conf:2; error syntax gres.conf:1");
  EXPECT_EQ(found_after({{kSlurm, "", "KeyOfALaterVersion=\"a b\"\n"}}), "");
}

TEST(Limits, AreReportedAndNeverPassAsClean) {
  EXPECT_EQ(found_after({{kGres, "[128-129]", "[0-99999999999]"}}), "error unreadable gres.conf:2");
  EXPECT_EQ(found_after({{kCondor, "", "include command : /bin/true\n"}}),
            "note not-checked condor_config.local:1");
  const Site site;
  std::filesystem::remove(site.path(kSlurm));
  EXPECT_EQ(brief(site.findings()), "note not-checked slurm.conf:0");
}

TEST(Operands, NamedApartMakeOneSite) {
  const Site site({{kSlurm, "=Contain", "=Alloc"}, {"gres.conf.new", "", "junk"}, {"notes.txt", "", "x"}});
  EXPECT_THAT(site.findings({kGres}), IsEmpty());
  EXPECT_EQ(brief(site.findings({kCgroup, "pam.d"})), "error slurm-adopt-needs-contain slurm.conf:6");
  EXPECT_EQ(brief(site.findings({"gres.conf.new"})), "error syntax gres.conf.new:1");
  EXPECT_THAT(error_of(lint::check({site.path("notes.txt")})), HasSubstr("cannot tell from its name"));
  EXPECT_THAT(error_of(lint::check({Tree().root()})), HasSubstr("has no file that lint knows"));
}

TEST(Operands, WithTheSameFilesAreCheckedApart) {
  const Site healthy;
  const Site faulty({{kCgroup, "Devices=yes", "Devices=no"}});
  EXPECT_THAT(must(lint::check({healthy.path(""), faulty.path("")})).findings,
              ElementsAre(::testing::Field(&Finding::file, faulty.path(kCgroup))));
}

TEST(Manual, DescribesEveryRule) {
  const std::string manual = must(read_file(GPUFENCE_SOURCE_DIR "/docs/reference/lint.md"));
  size_t rules = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(GPUFENCE_SOURCE_DIR "/src")) {
    const std::string source = read_file(file.path()).value_or("");
    const auto pieces = split(source, '"');
    for (size_t i = 1; i < pieces.size(); ++i) {
      if (!pieces[i - 1].ends_with("Rule{")) continue;
      EXPECT_TRUE(has_text(manual, text("| `{}` |", pieces[i]))) << pieces[i];
      ++rules;
    }
  }
  EXPECT_GE(rules, 27U);
}

}  // namespace
}  // namespace gpufence::testing
