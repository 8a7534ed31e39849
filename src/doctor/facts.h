// All that doctor knows about one process. The checks read nothing else.
#pragma once

#include <map>

#include "formats/config.h"
#include "node/discover.h"
#include "node/driverless.h"
#include "node/runtimes.h"
#include "schedulers/jobs.h"

namespace gpufence::doctor {

// The file that the process's loader would pick for one library name.
struct Library {
  enum class State { missing, usable, broken, stub };
  State state = State::missing;
  std::string path;     // as the loader would name it
  std::string file;     // `path`, with its links followed
  std::string version;  // the driver version in a name of that file; empty where none shows
  uint64_t size = 0;
  std::optional<std::string> search_entry;  // the entry of LD_LIBRARY_PATH that led there
  std::string conf_file;                    // or the file of ldconfig's that names its folder
};

// NVIDIA's part of EGL or of Vulkan: a library, and a JSON file that leads the API's own loader to it.
struct GraphicsDriver {
  Library library;
  std::string file;         // the one that names NVIDIA's library, among those that are read
  std::string hidden_file;  // one in a usual folder, where a variable turns the loader elsewhere
  std::string absent_file;  // one that such a variable names, where none that it names exists
};

struct Libraries {
  Library cuda, nvml, hip;
  Library unversioned_cuda;  // libcuda.so, which some programs ask for first
  GraphicsDriver egl, vulkan;
  std::string drivers_folder;  // one that the loader also searches, whose libcuda fits the kernel module
};

// Of a device node whose mode keeps the process out.
struct Permissions {
  mode_t mode = 0;
  std::string owner, group;
  bool lists_user = false;  // the group does, so the process started before its owner joined
};

// A process that computes on a GPU, other than the one examined and its descendants.
struct Neighbour {
  GpuRef gpu;
  std::string description;  // "process 12 (python, of USER)"
};

struct GuardedGpu {
  GpuRef gpu;
  std::vector<std::string> holders;  // each is "USER (lease ID)"; none for a free GPU
};

struct Facts {
  Process process;
  bool knows_variables = true;  // false where the process has written over them
  std::string container;        // "apptainer", "other", or empty
  std::string unit;             // the systemd service whose cgroup it is in; usually empty
  std::string user;             // its owner's name
  bool is_rays = false;         // one of Ray's daemons or workers
  bool is_whole_node = false;   // no real process, but any user's on this node

  Node node;                                // `reachable` is the process's own
  std::map<std::string, Verdict> verdicts;  // by path: every GPU's nodes, and the shared ones
  std::map<std::string, Permissions> permissions;
  std::vector<GuardedGpu> guarded;  // those that the guard closes to it
  // False where the device cgroup could not be asked. A node that only it could deny is then `unknown`.
  bool knows_reach = true;
  bool can_make_nodes = false;  // NVIDIA's setuid helper would make absent nodes on first use
  std::string loop_denial;      // how a device cgroup is seen to deny loop devices; empty where it is not

  std::optional<Job> job;        // that the process is in
  std::optional<Grant> grant;    // what it is meant to use: its job's GPUs, or the part that gpufence gave it
  std::vector<GpuRef> owned;     // with a grant: all that it may reach without trespassing
  std::vector<GpuRef> recorded;  // all of its job's, where the adapter has noted them
  bool granted_by_gpufence = false;
  std::vector<std::string> left_over;  // variables of a run that it is not part of
  std::string lost_gpu;                // why a GPU of its job is not on this node at all
  std::vector<Job> jobs_outside_of;    // its owner's jobs on this node, where it is in the cgroup of none
  std::string writable_cgroup;         // one above its fence, into which its owner may move it
  std::string user_manager;            // the socket of its owner's `systemd --user`

  std::vector<GpuCard> driverless;  // cards on the bus that have no driver for computing
  size_t unmanaged_switches = 0;    // NVSwitches, where no fabric manager runs
  std::string foreign_mps_socket;   // where another user's MPS daemon listens for its CUDA
  bool uses_mps = false;            // CUDA will find an MPS daemon's socket
  std::string kernel_driver;        // the version of NVIDIA's module
  std::optional<Libraries> libraries;

  Mode mode = Mode::enforce;  // the site's

  // What the vendors' own libraries said, where they were asked.
  std::map<Runtime, Answer> answers;
  std::optional<std::vector<Neighbour>> neighbours;
  bool nvml_is_refused = false;        // by a kernel module of another release
  std::vector<GpuRef> empty_mig_gpus;  // with MIG on and no instance

  std::vector<std::string> unchecked;  // each is "what: why"

  Verdict verdict(const std::string& path) const {
    const auto found = verdicts.find(path);
    return found == verdicts.end() ? Verdict::unknown : found->second;
  }
  std::optional<std::string> variable(std::string_view name) const { return process.environment.get(name); }
};

}  // namespace gpufence::doctor
