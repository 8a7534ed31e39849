#include "base/duration.h"
#include "base/quote.h"
#include "base/text.h"
#include "schedulers/tools.h"
#include "status/views.h"

namespace gpufence::status {
namespace {

enum class Colour { none = 0, bold = 1, red = 31, green = 32, yellow = 33 };

struct Cell {
  std::string content;
  Colour colour = Colour::none;
};

// The last cell of a line takes whatever room is left, so a line with few cells runs across the columns.
using Line = std::vector<Cell>;

std::string lay_out(const std::vector<Line>& rows, const Screen& screen) {
  std::vector<size_t> widths;
  for (const Line& line : rows) {
    widths.resize(std::max(widths.size(), line.size()));
    for (size_t i = 0; i + 1 < line.size(); ++i)
      widths[i] = std::max(widths[i], columns_of(line[i].content) + 2);
  }
  std::string table;
  for (const Line& line : rows) {
    size_t room = screen.columns;
    for (size_t i = 0; i < line.size(); ++i) {
      const size_t width = i + 1 < line.size() ? std::min(widths[i], room) : room;
      const std::string content = shortened(line[i].content, width);
      const bool is_coloured = screen.has_colour && line[i].colour != Colour::none;
      table += is_coloured ? text("\033[{}m{}\033[0m", static_cast<int>(line[i].colour), content) : content;
      table.append(width - columns_of(content), ' ');
      room -= width;
    }
    table.erase(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

std::string name_of(const Node& node, const GpuRef& ref) {
  const auto index = node.visible_index(ref.gpu);
  return index && !ref.mig ? std::to_string(value_of(*index)) : short_id(node.id_of(ref));
}

std::string memory_of(const GpuLoad& load) {
  constexpr double kGib = 1 << 30;
  if (!load.memory_used || !load.memory_total) return "-";
  return text("{:.0f}/{:.0f}G", static_cast<double>(*load.memory_used) / kGib,
              static_cast<double>(*load.memory_total) / kGib);
}

Cell utilisation_of(const Row& row, const Screen& screen) {
  constexpr unsigned kPercentPerMark = 20;
  if (row.is_idle) return {"idle", Colour::yellow};
  if (!row.load.busy_percent) return {"-"};
  const unsigned percent = std::min(*row.load.busy_percent, 100U);
  const std::string bar((percent + kPercentPerMark - 1) / kPercentPerMark, '|');
  return {screen.has_bars ? text("{:>3}% {}", percent, bar) : text("{}%", percent)};
}

std::string holding_of(const Holder& holder) {
  if (!holder.job) return "lease";
  const Job& job = *holder.job;
  const auto short_label = tools_for(job).short_label;
  return shortened(short_label != nullptr ? short_label(job) : text("{} {}", job.scheduler, job.id), 16);
}

Line holder_line(const Holder& holder, int64_t now) {
  constexpr size_t kUserWidth = 10;
  return {{},
          {holder.uid ? shortened(holder.user, kUserWidth) : "?"},
          {holding_of(holder)},
          {holder.since ? duration_text(now - *holder.since) : "-"},
          {holder.fence.empty() ? "-" : shortened(holder.fence, kUserWidth)},
          {},
          {},
          {holder.uid ? holder.command : "(record lost)"}};
}

void add_lines(const Status& status, const Row& row, const Screen& screen, std::vector<Line>& lines) {
  const Gpu& gpu = status.node[row.gpu.gpu];
  const bool is_cut_up = !row.gpu.mig && !gpu.mig.empty();
  const size_t first = lines.size();
  if (is_cut_up || row.holders.empty()) {
    const Cell state = is_cut_up             ? Cell{"MIG"}
                       : gpu.problem.empty() ? Cell{"free", Colour::green}
                                             : Cell{"unusable", Colour::red};
    lines.push_back({{}, {"-"}, state, {}, {}, {}, {}, {}});
  } else {
    for (const Holder& holder : row.holders) lines.push_back(holder_line(holder, status.now));
  }
  lines[first][0] = {name_of(status.node, row.gpu)};
  lines[first][5] = {memory_of(row.load)};
  if (is_cut_up) return;
  lines[first][6] = utilisation_of(row, screen);
  for (const Occupier& process : row.trespassers) {
    const std::string who = process.uid
                                ? text("{}, process {}: {}", process.user, process.pid, process.command)
                                : text("process {}, which is out of sight", process.pid);
    lines.push_back({{}, {"trespasser: " + who, Colour::red}});
  }
}

std::string wish_of(const Node& node, const Need& need) {
  if (!need.by_name || need.pools.empty()) return counted(need.count, "GPU");
  std::vector<std::string> names;
  for (const std::string& address : need.pools.front()) {
    const auto ref = node.at_address(address);
    names.push_back(ref ? name_of(node, *ref) : address);
  }
  return shortened("GPU " + join(names, ","), 20);
}

std::string queue_table(const Status& status, const Screen& screen) {
  constexpr size_t kShown = 20;
  std::vector<Line> lines{{{"QUEUE"}, {"USER"}, {"WANTS"}, {"FOR"}, {"COMMAND"}}};
  for (Cell& cell : lines.front()) cell.colour = Colour::bold;
  size_t place = 0;
  for (const Waiting& waiting : status.queue) {
    if (lines.size() > kShown) {
      lines.push_back({{}, {text("and {} more", status.queue.size() - kShown)}});
      break;
    }
    lines.push_back({waiting.is_suspended ? Cell{"stopped", Colour::yellow} : Cell{std::to_string(++place)},
                     {shortened(waiting.user, 16)},
                     {wish_of(status.node, waiting.ticket.need)},
                     {duration_text(status.now - waiting.ticket.lease.since)},
                     {waiting.command}});
  }
  return lay_out(lines, screen);
}

}  // namespace

std::string as_table(const Status& status, const Screen& screen) {
  std::vector<Line> lines{
      {{"GPU"}, {"USER"}, {"JOB"}, {"FOR"}, {"FENCE"}, {"MEMORY"}, {"UTIL"}, {"COMMAND"}}};
  for (Cell& cell : lines.front()) cell.colour = Colour::bold;
  for (const Row& row : status.rows) add_lines(status, row, screen, lines);
  std::string table = status.rows.empty() ? "This machine has no GPU.\n" : lay_out(lines, screen);
  if (!status.queue.empty()) table += "\n" + queue_table(status, screen);
  if (!status.notes.empty()) table += "\n";
  for (const std::string& note : status.notes) table += wrapped("note: " + note, screen.columns);
  return table;
}

}  // namespace gpufence::status
