// All that doctor knows about one process. The checks read nothing else.
#pragma once

#include <map>

#include "formats/config.h"
#include "node/discover.h"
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
};

struct Libraries {
  Library cuda, nvml, egl;
  std::string egl_vendor_file;         // the one that names NVIDIA's library, among those that libEGL reads
  std::string hidden_egl_vendor_file;  // one in a usual folder, where a variable turns libEGL elsewhere
};

struct Facts {
  Process process;
  bool knows_variables = true;  // false where the process has written over them
  std::string container;        // "apptainer", "other", or empty

  Node node;                                // `reachable` is the process's own
  std::map<std::string, Verdict> verdicts;  // by path: every GPU's nodes, and the shared ones
  // False where the device cgroup could not be asked. A node that only it could deny is then `unknown`.
  bool knows_reach = true;
  bool can_make_nodes = false;  // NVIDIA's setuid helper would make absent nodes on first use
  std::string loop_denial;      // how a device cgroup is seen to deny loop devices; empty where it is not

  std::optional<Job> job;        // that the process is in
  std::optional<Grant> grant;    // what it is meant to use: its job's GPUs, or the part that gpufence gave it
  std::vector<GpuRef> owned;     // with a grant: all that it may reach without trespassing
  std::vector<GpuRef> recorded;  // all of its job's, where the adapter has noted them
  bool granted_by_gpufence = false;
  std::string lost_gpu;              // why a GPU of its job is not on this node at all
  std::vector<Job> jobs_outside_of;  // its owner's jobs on this node, where it is in the cgroup of none
  std::string writable_cgroup;       // one above its fence, into which its owner may move it
  std::string user_manager;          // the socket of its owner's `systemd --user`

  bool uses_mps = false;      // CUDA will find an MPS daemon's socket
  std::string kernel_driver;  // the version of NVIDIA's module
  std::optional<Libraries> libraries;

  Mode mode = Mode::enforce;  // the site's

  std::vector<std::string> unchecked;  // each is "what: why"

  Verdict verdict(const std::string& path) const {
    const auto found = verdicts.find(path);
    return found == verdicts.end() ? Verdict::unknown : found->second;
  }
  std::optional<std::string> variable(std::string_view name) const { return process.environment.get(name); }
};

}  // namespace gpufence::doctor
