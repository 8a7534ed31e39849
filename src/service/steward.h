// What the service does unasked: it has the monitor look, ends holds whose processes have gone, and serves
// the queue.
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

  // Has the monitor take a look that begins after this call, and returns that look's number.
  uint64_t ask_for_look(Occasion occasion);
  uint64_t looks_done() const { return looks_done_; }
  // Whether the monitor has read the settings as they are now. If not, it is asked to.
  bool knows_settings();
  const Observed& observed() const { return observed_; }

  Endings endings;

 private:
  void start_look();
  Result<void> settle();

  Site& site_;
  Children& children_;
  Queue& queue_;
  std::string monitor_;
  Observed observed_;
  std::string settings_stamp_ = "none yet";
  std::optional<Occasion> next_look_;
  uint64_t looks_begun_ = 0, looks_done_ = 0;
  uint64_t look_for_settings_ = 0, look_for_queue_ = 0;  // that each awaits
  int64_t next_tick_ = 0, next_routine_look_ = 0;
  int64_t look_due_ =
      INT64_MAX;  // when a limit or a reservation needs the monitor, in seconds since the epoch
  bool tidies_ = false;
};

}  // namespace gpufence
