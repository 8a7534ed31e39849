// PBS's own texts: pbs.conf, and a job's exec_vnode.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace gpufence {

class PbsConf {
 public:
  // `chosen` is the value of PBS_CONF_FILE. A file that cannot be read sets nothing.
  explicit PbsConf(const std::optional<std::string>& chosen);

  std::optional<std::string> get(std::string_view name) const;

 private:
  std::string content_;
};

// As the MOM has it.
struct PbsJob {
  std::string id;
  std::string user;
  std::string host;        // what PBS calls this node
  std::string exec_vnode;  // "(a[0]:ngpus=1+a[1]:ngpus=1)+(b:ngpus=2)"
  std::string exec_host;   // "a/0*8+b/0"
};

// The sum of ngpus over this host's chunks. Fails where the job has none here.
Result<size_t> count_local_gpus(const PbsJob& job);

}  // namespace gpufence
