#include "ray/messages.h"

#include "base/json.h"
#include "base/text.h"

namespace gpufence::ray {
namespace {

constexpr std::string_view kEventMark = "@gpufence ";

}  // namespace

// A path need not be UTF-8, so an order is not JSON: its fields end with NUL, which no argument can hold.
std::string order_line(const Order& order) {
  const Settings& settings = order.settings;
  std::vector<std::string> fields{
      settings.python, settings.runtime, settings.image, order.node, std::to_string(order.cluster_size),
      order.address,   order.folder};
  fields.insert(fields.end(), settings.options.begin(), settings.options.end());
  return join(fields, std::string(1, '\0')) + std::string(kEndOfOrder);
}

Result<Order> parse_order(std::string_view line) {
  constexpr size_t kFixedFields = 7;
  if (!line.ends_with(kEndOfOrder)) return fail("the launcher's order is cut short");
  const auto pieces = split(line.substr(0, line.size() - kEndOfOrder.size()), '\0');
  const std::vector<std::string> fields(pieces.begin(), pieces.end());
  const auto size = fields.size() < kFixedFields ? std::nullopt : parse_number<size_t>(fields[4]);
  if (!size) return fail("the launcher's order is malformed");
  Settings settings{fields[0], fields[1], fields[2], {fields.begin() + kFixedFields, fields.end()}};
  return Order{std::move(settings), fields[3], *size, fields[5], fields[6]};
}

std::string event_line(const Json& event) {
  return text("{}{}\n", kEventMark, one_line(event));
}

std::optional<Json> parse_event(std::string_view line) {
  const size_t mark = line.find(kEventMark);
  if (mark == std::string_view::npos) return std::nullopt;
  Json event = parse_json(line.substr(mark + kEventMark.size())).value_or({});
  if (!string_in(member(event, "event"))) return std::nullopt;
  return event;
}

Result<std::optional<Error>> judge_check(const Json& event, size_t gpus, const Settings& settings) {
  const std::string node = string_in(member(event, "node")).value_or("");
  const int64_t found = integer_in(member(event, "gpus")).value_or(0);
  const std::vector<std::string> closed =
      strings_in(member(event, "closed")).value_or(std::vector<std::string>());
  const char* advice = "to see why, run 'gpufence doctor' on that node, and in the image if there is one";
  if (found != static_cast<int64_t>(gpus)) {
    return fail("a Ray worker on {} gets {} of the node's {}", node, found, counted(gpus, "GPU"))
        .hint(advice);
  }
  if (!closed.empty())
    return fail("a Ray worker on {} cannot open {}", node, join(closed, ", ")).hint(advice);

  const std::string library = string_in(member(event, "library")).value_or("");
  if (library.empty()) return std::optional<Error>();
  return std::optional(
      fail("warning: Ray's workers on {} cannot use the NVIDIA driver's library, so CUDA will fail there",
           node)
          .hint(library)
          .hint(settings.image.empty()
                    ? "check that the driver is installed there, and that LD_LIBRARY_PATH does not hide it"
                    : "the image must get the host's library: check that APPTAINER_NV is not 0, and that "
                      "'ldconfig -p' on that node lists libcuda.so.1"));
}

}  // namespace gpufence::ray
