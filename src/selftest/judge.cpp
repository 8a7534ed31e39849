#include "selftest/judge.h"

#include "base/text.h"

namespace gpufence::selftest {
namespace {

using Names = std::vector<std::string>;

// Some releases of HIP give every partition the address of its card.
std::string name_at(const Node& node, const GpuRef& ref, Grain grain) {
  if (grain == Grain::instance) return node.id_of(ref);
  const auto same_card = [&](const Gpu& gpu) { return gpu.sysfs == node[ref.gpu].sysfs; };
  return grain == Grain::gpu ? node[ref.gpu].id()
                             : std::find_if(node.gpus.begin(), node.gpus.end(), same_card)->id();
}

// A board's display controller is no GPU, and no fence closes it.
bool is_display(const Node& node, const SeenDevice& device) {
  return std::any_of(node.displays.begin(), node.displays.end(),
                     [&](const DeviceNode& display) { return contains(device.ids, display.path); });
}

Names names_in(const Node& node, const Answer& answer, Grain grain) {
  Names names;
  for (const SeenDevice& device : answer.devices) {
    if (is_display(node, device)) continue;
    const std::optional<GpuRef> ref = identify(node, device);
    std::string name =
        ref ? name_at(node, *ref, grain) : text("an unknown device ({})", join(device.ids, " "));
    // Two drivers may each list the one GPU.
    if (grain != Grain::gpu || !contains(names, name)) names.push_back(std::move(name));
  }
  return names;
}

std::string listed(Names names) {
  for (std::string& name : names) name = short_id(name);
  return names.empty() ? "nothing" : join(names, ", ");
}

}  // namespace

std::optional<int> index_of(const Node& node, const Answer& answer, const GpuRef& ref) {
  for (const SeenDevice& device : answer.devices) {
    if (identify(node, device) == ref) return device.index;
  }
  return std::nullopt;
}

std::string why_untestable(const Node& node, const Answer& unfenced) {
  if (unfenced.devices.empty() && !unfenced.complaint.empty()) return unfenced.complaint;
  if (names_in(node, unfenced, Grain::gpu).empty()) return "it sees no GPU even without a fence";
  for (const SeenDevice& device : unfenced.devices) {
    if (!is_display(node, device) && !identify(node, device))
      return text("it does not say which GPU its device {} is", device.index);
  }
  return "";
}

std::string fault_in(const Node& node, const Library& library, const Answer& unfenced, const Answer& answer,
                     const Expectation& expected) {
  const Names known = names_in(node, unfenced, library.grain);
  Names seen = names_in(node, answer, library.grain);
  Names wanted;
  for (const GpuRef& ref : expected.granted) {
    std::string name = name_at(node, ref, library.grain);
    const bool is_due = library.runtime ? node[ref.gpu].runtime == library.runtime : contains(known, name);
    // An instance's fence closes its parent's graphics nodes, so a graphics library may or may not list it.
    const bool is_optional = ref.mig && library.grain == Grain::gpu;
    if (is_optional ? contains(seen, name) : is_due) wanted.push_back(std::move(name));
  }
  if (expected.in_order ? seen == wanted
                        : std::is_permutation(seen.begin(), seen.end(), wanted.begin(), wanted.end()))
    return "";
  return text("sees {}, but should see {}{}", listed(std::move(seen)), listed(std::move(wanted)),
              answer.complaint.empty() ? "" : text(" ({})", answer.complaint));
}

}  // namespace gpufence::selftest
