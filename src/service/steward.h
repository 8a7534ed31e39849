// What the service does unasked: it follows the settings, has the monitor look, keeps the guard, ends holds,
// and serves the queue.
#pragma once

#include "service/endings.h"
#include "service/queue.h"

namespace gpufence {

class Steward {
 public:
  // `monitor` is the path of that program.
  Steward(Site& site, Children& children, Queue& queue, std::string monitor)
      : site_(site), children_(children), queue_(queue), monitor_(std::move(monitor)) {}

  // Does whatever is due, and returns when it must next be called at the latest.
  int64_t work(int64_t now);

  // Has the monitor take a look that begins after this call, and then calls `then`.
  void after_next_look(std::function<void()> then);
  // Whether the guard is as the settings ask, for the first time.
  bool is_ready() const { return is_ready_; }
  const Observed& observed() const { return observed_; }
  void read_inventory_again();

  std::vector<pollfd> descriptors() const { return endings_.descriptors(); }
  void notice(int descriptor);

 private:
  void follow_settings();
  void start_look();
  void keep_guard();
  Result<void> settle(bool has_just_looked);

  Site& site_;
  Children& children_;
  Queue& queue_;
  std::string monitor_;
  Endings endings_;
  Observed observed_;
  std::vector<std::function<void()>> next_look_;
  std::vector<std::string> faults_;  // of the settings, as last logged
  int64_t next_tick_ = 0, next_routine_look_ = 0;
  bool is_looking_ = false, awaits_look_ = false, tidies_ = false, has_raised_guard_ = false,
       is_ready_ = false;
};

}  // namespace gpufence
