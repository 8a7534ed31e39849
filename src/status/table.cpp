#include "base/duration.h"
#include "base/local_time.h"
#include "base/quote.h"
#include "base/size.h"
#include "base/text.h"
#include "schedulers/tools.h"
#include "status/layout.h"
#include "status/views.h"

namespace gpufence::status {
namespace {

constexpr size_t kUserWidth = 10;

// The cells of a line of the GPUs' table. Each view shows some of them.
enum Column : size_t { kGpu, kUser, kJob, kFor, kFence, kMemory, kUtil, kTemp, kPower, kCommand, kColumns };

struct Style {
  std::vector<Column> columns;
  size_t bar = 0;  // the width of a gauge; 0 for none
  bool has_marks = false;
};

std::string name_of(const Node& node, const GpuRef& ref) {
  const auto index = node.visible_index(ref.gpu);
  return index && !ref.mig ? std::to_string(value_of(*index)) : short_id(node.id_of(ref));
}

std::string names_of(const Node& node, const Addresses& addresses) {
  std::vector<std::string> names;
  for (const std::string& address : addresses) {
    const auto ref = node.at_address(address);
    names.push_back(ref ? name_of(node, *ref) : address);
  }
  return shortened(join(names, ","), 16);
}

Cell gauge(double share, const std::string& label, size_t width) {
  const size_t marks = std::min(width, static_cast<size_t>(share * static_cast<double>(width) + 0.99));
  return {text("[{:<{}}] {}", std::string(marks, '|'), width, label), share >= 0.9   ? Colour::red
                                                                      : share >= 0.6 ? Colour::yellow
                                                                                     : Colour::green};
}

Cell memory_of(const GpuLoad& load, const Style& style) {
  constexpr double kGib = 1 << 30;
  if (!load.memory_used || load.memory_total.value_or(0) == 0) return {"-"};
  const double used = static_cast<double>(*load.memory_used) / kGib;
  const double total = static_cast<double>(*load.memory_total) / kGib;
  return style.bar > 0 ? gauge(used / total, text("{:2.0f}/{:.0f}G", used, total), style.bar)
                       : Cell{text("{:.0f}/{:.0f}G", used, total)};
}

Cell utilisation_of(const Row& row, int64_t now, const Style& style) {
  constexpr unsigned kPercentPerMark = 20;
  if (row.is_idle) {
    const bool is_long = row.idle_since != 0 && now - row.idle_since >= 60;
    return {is_long ? "idle " + duration_text(now - row.idle_since) : "idle", Colour::yellow};
  }
  if (!row.load.busy_percent) return {"-"};
  const unsigned percent = std::min(*row.load.busy_percent, 100U);
  if (style.bar > 0) return gauge(percent / 100.0, text("{:>3}%", percent), style.bar);
  const std::string marks((percent + kPercentPerMark - 1) / kPercentPerMark, '|');
  return {style.has_marks ? text("{:>3}% {}", percent, marks) : text("{}%", percent)};
}

std::string label_of(const ShownHold& shown) {
  if (!shown.is_job()) return shown.hold.id.empty() ? kLease : shown.hold.id;
  const Job job = shown.job();
  const auto short_label = tools_for(job).short_label;
  return shortened(short_label != nullptr ? short_label(job) : text("{} {}", job.scheduler, job.id), 16);
}

Cell command_cell(const std::string& name, const std::string& command) {
  return {.content = name.empty() ? command : text("{}: {}", name, command), .keeps_end = true};
}

Line hold_line(const ShownHold& shown, int64_t now) {
  const Hold& hold = shown.hold;
  const bool is_lost = hold.uid == monitor::kUnknownUser;
  Line line(kColumns);
  line[kUser] = {is_lost ? "?" : shortened(shown.user, kUserWidth)};
  line[kJob] = {label_of(shown)};
  line[kFor] = {hold.since != 0 ? duration_text(now - hold.since) : "-"};
  if (hold.until != 0) line[kFor].content += "/" + duration_text(hold.until - hold.since);
  line[kFence] = {hold.fence.empty() ? "-" : shortened(hold.fence, kUserWidth)};
  line[kCommand] =
      is_lost && !shown.is_job() ? Cell{"(record lost)"} : command_cell(hold.name, shown.command);
  return line;
}

Line unheld_line(const Status& status, const Row& row) {
  const Gpu& gpu = status.node[row.gpu.gpu];
  Line line(kColumns);
  const auto state = [&](const char* word, Colour colour, const std::string& user = "-",
                         const std::string& detail = "") {
    line[kJob] = {word, colour};
    line[kUser] = {shortened(user, kUserWidth)};
    line[kCommand] = {detail};
    return line;
  };
  if (!row.gpu.mig && !gpu.mig.empty()) return state("MIG", Colour::none);
  if (row.drain) return state("drained", Colour::red, "-", row.drain->hold.name);
  if (!gpu.problem.empty()) return state("unusable", Colour::red);
  if (row.reservation)
    return state("reserved", Colour::yellow, row.reservation->user,
                 duration_text(row.reservation->hold.until - status.now) + " left");
  if (row.set_aside_for) {
    const Waiting& waiting = status.queue[*row.set_aside_for];
    return state("set aside", Colour::yellow, waiting.user, "for " + waiting.ticket.lease.id);
  }
  if (!row.trespassers.empty()) return state("in use", Colour::red);
  return row.is_unseen ? state("not held", Colour::none) : state("free", Colour::green);
}

// What a held GPU's own line has no room for.
std::vector<Cell> remarks_on(const Status& status, const ShownHold& shown) {
  std::vector<Cell> remarks;
  if (shown.hold.memory != 0) {
    const auto use = status.uses.find(shown.hold.record_name());
    const uint64_t used = use != status.uses.end() ? use->second.memory : 0;
    remarks.push_back({text("share: {}{}", size_text(shown.hold.memory),
                            used != 0 ? ", and it uses " + size_text(used) : ""),
                       used > shown.hold.memory ? Colour::red : Colour::none});
  }
  if (shown.is_leftover && shown.pid != 0)
    remarks.push_back(
        {text("its command has ended, but process {} keeps the lease", shown.pid), Colour::yellow});
  if (!shown.hold.ended_by.empty())
    remarks.push_back({"being ended by " + shown.hold.ended_by, Colour::yellow});
  return remarks;
}

Cell remark_on(const Trespasser& trespasser) {
  const pid_t pid = trespasser.process.id.pid;
  if (!trespasser.process.uid)
    return {text("trespasser: process {}, which is out of sight", pid), Colour::red};
  const std::string who = text("trespasser: {}, process {}{}", trespasser.user, pid,
                               trespasser.process.is_spared ? ", there before the hold" : "");
  return {trespasser.command.empty() ? who : text("{}: {}", who, with_its_end(trespasser.command, 60)),
          Colour::red};
}

void add_lines(const Status& status, const Row& row, const Style& style, std::vector<Line>& lines) {
  const bool is_cut_up = !row.gpu.mig && !status.node[row.gpu.gpu].mig.empty();
  const bool is_held = !is_cut_up && !row.holds.empty();
  const auto add = [&](Line all, bool is_first) {
    if (is_first) {
      all[kGpu] = {name_of(status.node, row.gpu)};
      all[kMemory] = memory_of(row.load, style);
      if (!is_cut_up) all[kUtil] = utilisation_of(row, status.now, style);
      if (!row.gpu.mig) all[kTemp] = {row.load.celsius ? text("{}C", *row.load.celsius) : "-"};
      if (!row.gpu.mig) all[kPower] = {row.load.watts ? text("{}W", *row.load.watts) : "-"};
    }
    if (!is_held && !contains(style.columns, kJob))
      all[kCommand] = {text("{} {}", all[kJob].content, all[kCommand].content), all[kJob].colour};
    Line& line = lines.emplace_back();
    for (const Column column : style.columns) line.push_back(all[column]);
  };
  if (!is_held) add(unheld_line(status, row), true);
  if (is_cut_up) return;
  for (const ShownHold& shown : row.holds) {
    add(hold_line(shown, status.now), &shown == &row.holds.front());
    for (const Cell& remark : remarks_on(status, shown)) lines.push_back({{}, remark});
  }
  if (is_held && row.drain) lines.push_back({{}, {"drained: " + row.drain->hold.name, Colour::red}});
  for (const Trespasser& trespasser : row.trespassers) lines.push_back({{}, remark_on(trespasser)});
}

std::vector<Line> gpu_lines(const Status& status, const Style& style) {
  if (status.rows.empty()) return {{{"This machine has no GPU."}}};
  const Line titles =
      heading({"GPU", "USER", "JOB", "FOR", "FENCE", "MEMORY", "UTIL", "TEMP", "POWER", "COMMAND"});
  std::vector<Line> lines(1);
  for (const Column column : style.columns) lines[0].push_back(titles[column]);
  for (const Row& row : status.rows) add_lines(status, row, style, lines);
  return lines;
}

std::string wish_of(const Node& node, const Need& need) {
  std::string wish = need.by_name && !need.pools.empty() ? "GPU " + names_of(node, need.pools.front())
                                                         : counted(need.count, "GPU");
  if (need.memory != 0) wish += ", " + size_text(need.memory);
  if (need.seconds != 0) wish += ", " + duration_text(need.seconds);
  return wish;
}

// With its heading, in at most `room` lines.
std::vector<Line> queue_lines(const Status& status, size_t room) {
  if (status.queue.empty()) return {};
  std::vector<Line> lines{heading({"QUEUE", "USER", "WANTS", "FOR", "ID", "COMMAND"})};
  size_t place = 0;
  for (size_t i = 0; i < std::min(room, status.queue.size()); ++i) {
    const Waiting& waiting = status.queue[i];
    const Hold& lease = waiting.ticket.lease;
    lines.push_back({waiting.is_suspended ? Cell{"stopped", Colour::yellow} : Cell{std::to_string(++place)},
                     {shortened(waiting.user, 16)},
                     {wish_of(status.node, waiting.ticket.need)},
                     {duration_text(status.now - lease.since)},
                     {lease.id},
                     command_cell(lease.name, waiting.command)});
  }
  return cut_to(std::move(lines), status.queue.size() + 1, room);
}

std::vector<Line> reservation_lines(const Status& status, size_t room) {
  if (status.reservations.empty()) return {};
  std::vector<Line> lines{heading({"RESERVED", "USER", "FROM", "UNTIL", "ID", "NAME"})};
  for (const ShownHold& shown : status.reservations) {
    const Hold& hold = shown.hold;
    lines.push_back({{names_of(status.node, hold.gpus)},
                     {shortened(shown.user, kUserWidth)},
                     {hold.since <= status.now ? "now" : local_time_text(hold.since)},
                     {local_time_text(hold.until)},
                     {hold.id},
                     {hold.name}});
  }
  return cut_to(std::move(lines), status.reservations.size() + 1, room);
}

Style style_for(size_t columns) {
  constexpr size_t kWidestBar = 24;
  if (columns < 60) return {{kGpu, kMemory, kUtil, kUser, kCommand}};
  if (columns < 80) return {{kGpu, kMemory, kUtil, kUser, kCommand}, 5};
  if (columns < 100) return {{kGpu, kTemp, kPower, kMemory, kUtil, kUser, kCommand}, 6};
  return {{kGpu, kTemp, kPower, kMemory, kUtil, kUser, kJob, kFor, kCommand},
          std::min(kWidestBar, (columns - 70) / 5)};
}

Line title_line(const Status& status, std::string_view node_name, size_t columns) {
  const auto parts = status.node.smallest_parts(status.node.whole_gpus());
  const auto held = std::count_if(status.rows.begin(), status.rows.end(), [&](const Row& row) {
    return contains(parts, row.gpu) && !row.holds.empty();
  });
  const std::string left =
      text("{}: {} of {} held, {} waiting", printable(node_name), held, parts.size(), status.queue.size());
  const std::string right = text("{}  q quits", local_time_text(status.now));
  const size_t used = columns_of(left) + right.size();
  return {
      {used < columns ? left + std::string(columns - used, ' ') + right : left + "; q quits", Colour::bold}};
}

}  // namespace

std::string as_table(const Status& status, const Screen& screen) {
  const Style style{{kGpu, kUser, kJob, kFor, kFence, kMemory, kUtil, kCommand}, 0, screen.has_bars};
  std::string table = lay_out(gpu_lines(status, style), screen);
  for (const std::vector<Line>& lines :
       {queue_lines(status, kListed + 2), reservation_lines(status, kListed + 2)}) {
    if (!lines.empty()) table += "\n" + lay_out(lines, screen);
  }
  if (!status.notes.empty()) table += "\n";
  for (const std::string& note : status.notes) table += wrapped("note: " + note, screen.columns);
  return table;
}

std::string as_full_screen(const Status& status, std::string_view node_name, const Screen& screen) {
  std::string frame;
  size_t room = screen.rows;
  const auto add = [&](const std::vector<Line>& lines, bool after_gap) {
    if (lines.empty()) return;
    frame += (after_gap ? "\n" : "") + lay_out(lines, screen);
    room -= lines.size() + (after_gap ? 1 : 0);
  };
  add({title_line(status, node_name, screen.columns)}, false);
  std::vector<Line> gpus = gpu_lines(status, style_for(screen.columns));
  const size_t all = gpus.size();
  add(cut_to(std::move(gpus), all, room), false);

  // A list needs a gap, its heading and a line. The queue gets what the others leave, and at least half.
  constexpr size_t kLeast = 3;
  std::vector<Line> notes;
  for (const std::string& note : status.notes) {
    if (room > notes.size() + 2 * kLeast) notes.push_back({{"note: " + note}});
  }
  room -= notes.size();
  const size_t for_queue =
      status.queue.empty() ? 0 : std::min(status.queue.size() + 2, std::max(room - room / 2, kLeast));
  const std::vector<Line> booked =
      room >= for_queue + kLeast ? reservation_lines(status, room - for_queue - 1) : std::vector<Line>();
  const size_t left = room - (booked.empty() ? 0 : booked.size() + 1);
  if (left >= kLeast) add(queue_lines(status, left - 1), true);
  add(booked, true);
  return frame + lay_out(notes, screen);
}

}  // namespace gpufence::status
