// What doctor needs to know of a scheduler. Whatever a scheduler lacks is left null or empty.
#pragma once

#include "base/finding.h"
#include "formats/source.h"
#include "plan/grant.h"
#include "process/process.h"

namespace gpufence::doctor {

enum class Actor { user, administrator };

struct Remedy {
  Actor by;
  std::string what;
  std::string line;  // a command, in which COMMAND stands for the user's own, or a setting; may be empty
};

struct NodeHealth {
  std::vector<std::string> sound;  // what was checked and found well
  std::vector<Finding> findings;
  std::vector<std::string> unchecked;
};

// One adapter's share of the node's health.
class Verdicts {
 public:
  Verdicts(NodeHealth& health, const char* id) : health_(health), id_(id), before_(health.findings.size()) {}

  void fault(const Place& place, std::string message, std::string fix, Severity severity = Severity::error) {
    health_.findings.push_back({id_, severity, std::move(message), std::move(fix), place.file, place.line});
  }
  void gap(std::string what) { health_.unchecked.push_back(std::move(what)); }
  void unless_faulty(std::string sound) {
    if (health_.findings.size() == before_) health_.sound.push_back(std::move(sound));
  }

 private:
  NodeHealth& health_;
  const char* id_;
  size_t before_;
};

struct Adviser {
  // Whether the adapters that this node is set to use would work. Loads and runs none, and says nothing of
  // one that is not configured.
  void (*check_adapters)(NodeHealth&);

  // The variables that its commands need, separated by spaces. Root keeps them when it becomes a job's owner.
  std::string_view needed_variables;
  // A variable that may name the GPUs of a single task. Without it, the grant is the whole job's.
  std::string_view task_gpus_variable;
  // All of the job's GPUs, where its adapter has recorded them. Gives the node the UUIDs in that record.
  std::vector<GpuRef> (*recorded_gpus)(Node&, const Job&, const Process&);

  // Where its own fence is told to allow a device: "under TITLE, in ...".
  std::string_view where_to_allow_devices;
  // The scheduler's own ways to do these things.
  Remedy (*close_graphics_nodes)();
  Remedy (*set_no_foreign_masks)();
  Remedy (*start_inside)(const Job&);
  Remedy (*share_gpus_among)(size_t tasks, size_t gpus);
  Remedy (*ask_for_gpu)();

  // A word that it writes into a mask in place of GPUs, and when it does so.
  std::string_view mask_word, why_mask_word;
};

}  // namespace gpufence::doctor
