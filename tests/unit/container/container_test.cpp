#include <gmock/gmock.h>
#include <sys/stat.h>

#include <map>

#include "base/files.h"
#include "base/text.h"
#include "container/requests.h"
#include "container/runtime.h"
#include "plan/variables.h"

namespace gpufence::container {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Written at an earlier boot: the names 1 and 2 have changed places.
constexpr const char* kCdi = R"(---
cdiVersion: 0.5.0
containerEdits:
  deviceNodes:
  - path: /dev/nvidiactl
  hooks:
  - args:
    - --link
    - ../card1::/dev/dri/by-path/pci-0000:07:00.0-card
    path: /usr/bin/nvidia-cdi-hook
devices:
- containerEdits:
    deviceNodes:
    - path: /dev/nvidia2
  name: "1"
- name: '2'  # a comment
  containerEdits:
    deviceNodes:
      - hostPath: /dev/nvidia1
        path: /dev/nvidia0
- containerEdits:
    deviceNodes:
    - path: /dev/nvidia1
    - path: /dev/nvidia2
  name: all
kind: nvidia.com/gpu
)";

// Four NVIDIA GPUs, of which job 7 has 1 and 2; a GPU with two MIG instances; and one of AMD's.
class Container : public ::testing::Test {
 protected:
  Container() {
    for (unsigned i = 0; i < 5; ++i) {
      node.gpus.push_back({.runtime = Runtime::cuda,
                           .uuid = text("GPU-{}", i),
                           .nodes = {{text("/dev/nvidia{}", i), {195, i}}},
                           .nvidia_minor = NvidiaMinor{i}});
    }
    node.mig_major = 120;
    for (const unsigned i : {0U, 1U}) {
      const auto capability = [](unsigned n) {
        return DeviceNode{text("/dev/nvidia-caps/nvidia-cap{}", n), {120, n}};
      };
      node.gpus[4].mig.push_back(
          {i, 0, text("MIG-{}", i), "", {capability(543 + 9 * i), capability(544 + 9 * i)}, true});
    }
    node.gpus.push_back(
        {.runtime = Runtime::rocm, .address = "amd", .nodes = {{"/dev/dri/renderD128", {226, 128}}}});
    for (Gpu& gpu : node.gpus) gpu.reachable = true;
    for (const GpuRef& ref : node.whole_gpus()) {
      for (const DeviceNode& device : node.nodes_of(ref)) modes[device.path] = S_IFCHR | 0666;
    }
    modes["/dev/nvidiactl"] = modes["/dev/kfd"] = S_IFCHR | 0666;
    for (const char* name : {"docker", "podman", "crun", "singularity", "enroot"}) install(name);
  }

  void install(const char* program) { modes[text("/usr/bin/{}", program)] = S_IFREG | 0755; }

  Host host() const {
    const auto look = [this](const std::string& path) -> std::optional<FileFacts> {
      if (!modes.contains(path)) return std::nullopt;
      return FileFacts{path, modes.at(path), 44};
    };
    const auto read = [this](const std::string& path) { return files.contains(path) ? files.at(path) : ""; };
    const auto list = [this](const std::string& folder) {
      Words paths;
      for (const auto& [path, content] : files)
        append(paths, parent_path(path) == folder ? Words{path} : Words());
      return paths;
    };
    Host made{uid, Environment(environment), "/work", look, read, list, [read](const Words& command) {
                return read(join(command, " "));
              }};
    made.gid = 100;
    made.find_hold = [this](const std::optional<Job>& /*job*/, bool needs_parent) {
      std::optional<HoldFacts> found = hold;
      if (found && !needs_parent) found->parent.clear();
      return found;
    };
    return made;
  }

  Result<Start> start(std::string_view line) const {
    Words command;
    for (const std::string_view word : words(line)) command.emplace_back(word);
    const Host facts = host();
    const ContainerRuntime& runtime = *TRY(runtime_of(command.front(), facts));
    Invocation invocation = TRY(parse_invocation(runtime.syntax, command));
    if (invocation.starts) TRY(runtime.examine(invocation, facts));
    if (!invocation.starts) return Start{command};
    Grant narrowed = grant;
    narrowed.gpus = TRY(take_gpu_requests(invocation, node, grant, facts));
    const Plan plan = make_plan(node, narrowed.gpus);
    const auto variables = [&](FenceKind kind) {
      return plan_variables(node, {narrowed.gpus, narrowed.gpus, kind, IdFormat::index, true},
                            facts.environment);
    };
    return rewrite(runtime, {invocation, node, narrowed, plan, facts, fence, variables});
  }

  // The new command line, or the error.
  std::string line(std::string_view given) const {
    const Result<Start> result = start(given);
    return result ? join(result->command, " ") : "refused: " + result.error().describe();
  }

  Node node;
  Grant grant{job_named("slurm", "7"), {{HostIndex{1}}, {HostIndex{2}}}};
  std::optional<FenceKind> fence;
  uid_t uid = 1000;
  std::optional<HoldFacts> hold;
  Words environment{"PATH=/usr/bin", "HOME=/home/u", "CUDA_VISIBLE_DEVICES=1,2"};
  std::map<std::string, mode_t> modes;
  std::map<std::string, std::string> files;  // and, under a command line, what it prints
};

TEST_F(Container, DockerGetsTheJobsGpusThroughNvidiasHook) {
  install("nvidia-container-runtime-hook");
  EXPECT_EQ(line("docker -D run -it --gpus all image --gpus all -v /dev:/dev"),
            "docker -D run --device /dev/nvidiactl --device /dev/nvidia1 --device /dev/nvidia2 "
            "--gpus \"device=GPU-1,GPU-2\" --env CUDA_VISIBLE_DEVICES=0,1 --env CUDA_DEVICE_ORDER=PCI_BUS_ID "
            "--env NVIDIA_VISIBLE_DEVICES=GPU-1,GPU-2 --env GPUFENCE_GPUS=GPU-1,GPU-2 "
            "--env GPUFENCE_FENCE=namespace --label gpufence.job=slurm-7 --init -i -t image --gpus all -v "
            "/dev:/dev");
}

TEST_F(Container, GoesInItsHoldsCgroupAsTheDaemonSpellsIt) {
  hold = {.uid = 1000, .is_guarded = true, .guard_tells_cgroups = true, .parent = "/a.slice/a-b.slice"};
  std::string& info = files["docker info --format {{.CgroupDriver}} {{.SecurityOptions}}"];
  info = "systemd [name=seccomp]";
  EXPECT_THAT(line("docker run -u 5 image"), HasSubstr("--cgroup-parent a-b.slice --label"));
  info = "cgroupfs []";
  EXPECT_THAT(line("docker run image"), HasSubstr("--cgroup-parent /a.slice/a-b.slice --label"));
  info = "systemd [name=rootless]";
  EXPECT_THAT(line("docker run image"), Not(::testing::ContainsRegex("--cgroup-parent|--user")));
  EXPECT_THAT(line("podman run -m 1g image"), Not(::testing::ContainsRegex("--cgroup-parent|--user")));
}

TEST_F(Container, RunsAsTheHolderWhereTheGuardCannotKnowItsCgroup) {
  hold = {.uid = 1000, .is_guarded = true, .guard_tells_cgroups = true, .parent = "/a.slice/a-b.slice"};
  EXPECT_THAT(line("docker run --cgroup-parent mine image"), HasSubstr("--user 1000:100"));
  hold->guard_tells_cgroups = false;
  EXPECT_THAT(line("docker run image"), HasSubstr("a-b.slice --user 1000:100"));
  EXPECT_THAT(line("docker run -u 1000:7 image"), Not(::testing::ContainsRegex("refused|--user")));
  EXPECT_THAT(line("docker run -u root image"), HasSubstr("as the user root, the container could not open"));
  hold->has_cgroup_v2 = false;
  EXPECT_THAT(line("docker run -u root image"), Not(HasSubstr("refused")));
  hold->is_guarded = false;
  EXPECT_THAT(line("docker run image"), Not(HasSubstr("--user")));
}

TEST_F(Container, FindsTheImageBehindEverySpellingOfAnOption) {
  for (const char* options : {"-eA=1", "-e=A=1", "-e A=1", "-dite A=1", "--name --privileged", "--rm=false",
                              "-d=true", "--new=1", "-h host", "--privileged=false", "--rm --"}) {
    EXPECT_THAT(line(text("docker run {} image --privileged", options)),
                ::testing::EndsWith("image --privileged"))
        << options;
  }
  EXPECT_THAT(line("docker run --new x image"), HasSubstr("does not know docker's option --new"));
  EXPECT_THAT(line("docker run -iZ image"), HasSubstr("option -Z"));
  EXPECT_THAT(line("docker run --name"), HasSubstr("--name needs a value"));
}

TEST_F(Container, LeavesAloneWhatStartsNoContainer) {
  for (const char* given :
       {"docker", "docker --version", "docker run", "docker run --help x", "docker exec --privileged c sh",
        "podman container ls --odd", "podman pod", "singularity exec instance://a sh", "enroot list"}) {
    EXPECT_EQ(line(given), given);
  }
}

TEST_F(Container, RefusesWhatItCannotFollow) {
  EXPECT_THAT(line("docker compose up"), HasSubstr("cannot choose the GPUs of what 'docker compose' starts"));
  EXPECT_THAT(line("podman --root /r container --syslog start c"), HasSubstr("'podman container start'"));
  EXPECT_THAT(line("docker run --restart always image"), HasSubstr("would come back"));
  EXPECT_THAT(line("docker -H ssh://other run image"), HasSubstr("would start at ssh://other"));
  EXPECT_THAT(line("podman -c other run image"), HasSubstr("would start at other"));
  EXPECT_THAT(line("singularity run --oci image"), HasSubstr("OCI mode"));
  EXPECT_THAT(line("singularity instance start --memory 1G image a"), HasSubstr("outlive Slurm job 7"));
  EXPECT_THAT(line("sudo docker run image"), HasSubstr("put sudo before gpufence"));
  EXPECT_EQ(start("apptainer run image").error().exit_status, 127);
}

TEST_F(Container, ARequestChoosesAmongTheJobsGpus) {
  const std::map<std::string, std::string> expected{
      {"--gpus 1", "GPU-1"},
      {"--gpus count=-1", "GPU-1,GPU-2"},
      {"--gpus=device=2", "GPU-2"},
      {"--gpus \"device=2,1\"", "GPU-2,GPU-1"},
      {"--gpus device=GPU-2,GPU-1", "GPU-2,GPU-1"},
      {"--gpus device=2 --device nvidia.com/gpu=1", "GPU-2,GPU-1"},
      {"--device nvidia.com/gpu=all", "GPU-1,GPU-2"},
      {"-e NVIDIA_VISIBLE_DEVICES=all", "GPU-1,GPU-2"},
      {"-e NVIDIA_VISIBLE_DEVICES=nvidia.com/gpu=2", "GPU-2"},
      {"-e NVIDIA_VISIBLE_DEVICES", "GPU-1,GPU-2"},
      {"-e NVIDIA_VISIBLE_DEVICES=void", ""},
      {"--device /dev/nvidia1 --device example.com/fpga=0", "GPU-1,GPU-2"},
  };
  for (const auto& [options, gpus] : expected)
    EXPECT_THAT(line(text("docker run {} image", options)), HasSubstr(text("GPUFENCE_GPUS={} ", gpus)))
        << options;
  EXPECT_THAT(line("docker run --gpus all,\"capabilities=gpu,video\" image"),
              HasSubstr("NVIDIA_DRIVER_CAPABILITIES=video image"));
  EXPECT_THAT(line("docker run --gpus 1,2 image"), HasSubstr("is no request for GPUs"));
}

TEST_F(Container, RefusesEveryWayToAnotherGpu) {
  for (const char* options :
       {"--gpus 3", "--gpus device=0", "--gpus device=MIG-1", "--device nvidia.com/gpu=3",
        "-e NVIDIA_VISIBLE_DEVICES=1,3", "--device /dev/nvidia0:/dev/nvidia1:rw", "--device=/dev/dri",
        "-v /dev:/d", "--mount target=/d,Source=/dev/nvidia-caps", "--device-cgroup-rule a",
        "--mount type=glob,src=/dev/nvidia*", "--annotation cdi.k8s.io/a=nvidia.com/gpu=0", "--privileged",
        "-v /dev/null:/var/run/nvidia-container-devices/0"}) {
    EXPECT_THAT(line(text("docker run {} image", options)),
                HasSubstr("the GPUs of Slurm job 7 are: 1 (GPU-1), 2 (GPU-2)"))
        << options;
  }
  for (const char* options : {"--device /dev/fuse", "-v /dev/shm:/dev/shm", "-v /:/host", "-v dev:/dev"})
    EXPECT_TRUE(start(text("docker run {} image", options))) << options;
  grant.gpus = node.whole_gpus();
  EXPECT_TRUE(start("docker run --privileged --device /dev/dri image"));
}

TEST_F(Container, ADeviceRuleIsRefusedWhereItCoversAnotherGpu) {
  const auto is_allowed = [&](const char* rule) {
    const Invocation invocation{.flags = {{"device-cgroup-rule", rule}}};
    return static_cast<bool>(
        refuse_other_gpus(invocation, node, grant, make_plan(node, grant.gpus), host(), false));
  };
  for (const char* rule : {"c 195:* rwm", "c *:* r", "c 226:128 rw", "a *:* rwm"})
    EXPECT_FALSE(is_allowed(rule)) << rule;
  for (const char* rule : {"c 195:1 rwm", "c 189:* rwm", "b *:* rwm"}) EXPECT_TRUE(is_allowed(rule)) << rule;
}

TEST_F(Container, DropsAMaskCopiedFromTheHostAndKeepsOneOfTheUsersOwn) {
  EXPECT_THAT(line("docker run -e CUDA_VISIBLE_DEVICES=1,2 -e CUDA_VISIBLE_DEVICES image"),
              HasSubstr("--init image"));
  EXPECT_THAT(line("docker run -e CUDA_VISIBLE_DEVICES=1 image"),
              HasSubstr("-e CUDA_VISIBLE_DEVICES=1 image"));
}

TEST_F(Container, ReadsCdiInEitherFormat) {
  const std::vector<CdiDevice> devices = parse_cdi(kCdi);
  ASSERT_EQ(devices.size(), 3U);
  EXPECT_EQ(devices[1].name, "nvidia.com/gpu=2");
  EXPECT_EQ(devices[1].nodes, (Words{"/dev/nvidia1", "/dev/nvidiactl"}));
  EXPECT_EQ(
      parse_cdi(
          R"({"kind": "a.b/c", "devices": [{"name": "0", "containerEdits": {"deviceNodes": [{"path": "/dev/x"}]}}]})")
          .at(0)
          .nodes,
      Words{"/dev/x"});
  // A node that went unseen could be someone else's.
  EXPECT_TRUE(parse_cdi(text("{}containerEdits:\n  deviceNodes: [{{path: /dev/nvidia0}}]\n", kCdi)).empty());
  EXPECT_TRUE(
      parse_cdi(text("{}containerEdits:\n  deviceNodes:\n  - {{path: /dev/nvidia0}}\n", kCdi)).empty());
}

TEST_F(Container, ReadsCdiInAnyStyleOfYaml) {
  const std::string start = "kind: a.b/c\r\n\r\nx: &edits {deviceNodes: [{path: /dev/x}]}\r\ndevices:\r\n";
  for (const char* device : {"- {name: 0, containerEdits: *edits}", "- Name: '0'\n  containeredits: *edits"})
    EXPECT_EQ(parse_cdi("\xef\xbb\xbf" + start + device).at(0).nodes, Words{"/dev/x"}) << device;
  for (const char* device : {"- {name: 0, containerEdits: {<<: *edits}}", "- {name: 0", "- *absent", "- 1"})
    EXPECT_TRUE(parse_cdi(start + device).empty()) << device;
  EXPECT_TRUE(parse_cdi("").empty());
  EXPECT_EQ(parse_cdi("{\n\t\"kind\":\"a.b\\/c\",\n\t\"devices\":[{\"name\":\"0\"}]\n}\n").at(0).name,
            "a.b/c=0");
}

TEST_F(Container, ChoosesCdiDevicesByTheirNodesNotTheirNames) {
  files["/etc/cdi/nvidia.yaml"] = kCdi;
  EXPECT_THAT(line("podman run image"),
              HasSubstr("run --device nvidia.com/gpu=2 --device nvidia.com/gpu=1 --env"));
  EXPECT_THAT(line("podman run image"), HasSubstr("NVIDIA_VISIBLE_DEVICES=void"));
  grant.gpus.push_back({HostIndex{3}});
  EXPECT_THAT(line("podman run image"), Not(HasSubstr("nvidia.com")));
  EXPECT_EQ(start("podman run image")->warnings.size(), 1U);
}

TEST_F(Container, UsesCdiOnlyWhereTheRuntimeCan) {
  files["/etc/cdi/nvidia.yaml"] = kCdi;
  const auto uses_cdi = [&](const char* program) {
    return has_text(line(text("{} run image", program)), "nvidia.com");
  };
  files["docker --version"] = "Docker version 26.1.5, build a";
  EXPECT_FALSE(uses_cdi("docker"));
  files["docker --version"] = "Docker version 28.3.0, build a";
  EXPECT_TRUE(uses_cdi("docker"));
  files["/etc/docker/daemon.json"] = R"({"features": {"cdi": false}})";
  EXPECT_FALSE(uses_cdi("docker"));

  std::string& cdi = files["/etc/cdi/nvidia.yaml"];
  cdi.replace(cdi.find("0.5.0"), 5, "0.7.0");
  files["podman --version"] = "podman version 4.3.1";
  EXPECT_FALSE(uses_cdi("podman"));
  files["podman --version"] = "podman version 5.4.2";
  EXPECT_TRUE(uses_cdi("podman"));
}

TEST_F(Container, GivesOneMigInstance) {
  install("nvidia-container-runtime-hook");
  grant.gpus = {{HostIndex{4}, 1}};
  EXPECT_THAT(line("docker run image"),
              HasSubstr("--device /dev/nvidia4 --device /dev/nvidia-caps/nvidia-cap552 --device "
                        "/dev/nvidia-caps/nvidia-cap553 --gpus \"device=MIG-1\""));
  std::string& cdi = files["/var/run/cdi/nvidia.yaml"] = "kind: nvidia.com/gpu\ndevices:\n";
  for (const size_t m : {0U, 1U}) {
    cdi += text("- name: 4:{}\n  containerEdits:\n    deviceNodes:\n", m);
    for (const DeviceNode& device : node.nodes_of({HostIndex{4}, m}))
      cdi += text("    - path: {}\n", device.path);
  }
  EXPECT_THAT(line("podman run image"), HasSubstr("run --device nvidia.com/gpu=4:1 --env"));
  EXPECT_THAT(line("podman run --device nvidia.com/gpu=4:0 image"), HasSubstr("MIG-0, which is not yours"));
}

TEST_F(Container, GivesAnAmdGpuWithItsGroup) {
  grant.gpus = {{HostIndex{5}}};
  modes["/dev/kfd"] = S_IFCHR | 0660;
  EXPECT_THAT(line("docker run image"),
              HasSubstr("run --group-add 44 --device /dev/kfd --device /dev/dri/renderD128 --env"));
  EXPECT_THAT(line("podman run image"), HasSubstr("run --group-add keep-groups --device"));
  EXPECT_THAT(line("enroot start image"), HasSubstr("--mount /dev/kfd:/dev/kfd:none:x-create=file,bind"));
}

TEST_F(Container, PodmanStaysInTheFenceWhereItCan) {
  uid = 0;
  fence = FenceKind::cgroup2;
  EXPECT_THAT(line("podman run --privileged image"), HasSubstr("GPUFENCE_FENCE=cgroup2 --cgroups=disabled"));
  for (const char* given :
       {"podman run -m 1g image", "podman --runtime runc run image", "podman --remote run image"})
    EXPECT_THAT(line(given), HasSubstr("GPUFENCE_FENCE=namespace --label")) << given;
  files["/usr/share/containers/containers.conf"] = "[engine]\nruntime = \"runc\"\n";
  EXPECT_THAT(line("podman run --privileged image"), HasSubstr("every GPU"));
}

TEST_F(Container, KnowsPodmanUnderDockersName) {
  files["/usr/bin/docker"] = "#!/bin/sh\nexec /usr/bin/podman \"$@\"\n";
  EXPECT_THAT(line("docker run image"), HasSubstr("--cgroups=disabled"));
}

TEST_F(Container, PutsNoShellAmongProcessesThatAreNotTheContainers) {
  EXPECT_EQ(start("docker run image")->watch->last_resort, Watch::LastResort::shell_inside);
  EXPECT_EQ(start("docker run --pid host image")->watch->last_resort, Watch::LastResort::none);
  EXPECT_EQ(start("docker run --init=false image")->watch->last_resort, Watch::LastResort::none);
  EXPECT_EQ(start("docker --config /c run --runtime nvidia image")->watch->client,
            (Words{"docker", "--config", "/c"}));
  EXPECT_EQ(start("podman run --root /r image")->watch->client, (Words{"podman", "--root", "/r"}));
  grant.job.reset();
  EXPECT_THAT(line("docker run image"), Not(HasSubstr("--init")));
}

TEST_F(Container, SetuidSingularityGetsADevOfItsOwnUnlessThereIsACgroupFence) {
  modes["/usr/libexec/singularity/bin/starter-suid"] = S_IFREG | 04755;
  install("nvidia-smi");
  files["/etc/singularity/singularity.conf"] =
      "bind path = /etc/hosts\nbind path = /scratch\n#bind path = /opt\n";
  files["/etc/singularity/nvliblist.conf"] = "# programs\nnvidia-smi\nabsent\nlibcuda.so\n";
  files["/sbin/ldconfig -p"] =
      "\tlibcuda.so.1 (libc6) => /lib32/libcuda.so.1\n\tlibcuda.so.1 (libc6,x86-64) => /lib64/libcuda.so.1\n";
  EXPECT_EQ(line("singularity exec --nv image sh"),
            "singularity exec --contain --home /home/u --pwd /work --bind /scratch,/tmp,/var/tmp,"
            "/proc/self/root/dev/shm:/dev/shm,/work --no-nv --no-rocm --bind "
            "/dev/nvidiactl,/dev/nvidia1,/dev/nvidia2 "
            "--containlibs /lib64/libcuda.so.1 --bind /usr/bin/nvidia-smi:/usr/bin/nvidia-smi image sh");
  EXPECT_THAT(line("singularity exec --no-home --no-mount tmp image sh"),
              Not(::testing::ContainsRegex("/tmp|--home")));
  environment.emplace_back("SINGULARITY_BIND=/data,/dev");
  EXPECT_THAT(line("singularity exec image sh"), HasSubstr("which is another GPU's"));

  fence = FenceKind::cgroup1;
  const Start fenced = start("singularity exec -e image sh").take();
  EXPECT_EQ(join(fenced.command, " "), "singularity exec -e image sh");
  EXPECT_TRUE(contains(fenced.variables, VariableChange{"SINGULARITYENV_CUDA_VISIBLE_DEVICES", "0,1"}));
  EXPECT_TRUE(contains(fenced.variables, VariableChange{"SINGULARITY_NV", "1"}));
  EXPECT_FALSE(
      contains(start("singularity exec --no-nv image")->variables, VariableChange{"SINGULARITY_NV", "1"}));
}

}  // namespace
}  // namespace gpufence::container
