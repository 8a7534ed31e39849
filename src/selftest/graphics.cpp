// EGL and Vulkan. Their few types are declared here, so that building needs no headers; the tests' stand-in
// for both is compiled against the real ones.
#include <cstdlib>

#include "base/text.h"
#include "node/pci.h"
#include "selftest/libraries.h"

namespace gpufence::selftest {
namespace {

using Handle = void*;
constexpr int kMostDevices = 1024;

constexpr int kEglVendor = 0x3053, kEglVersion = 0x3054, kEglExtensions = 0x3055;
constexpr int kEglCardFile = 0x3233, kEglRenderFile = 0x3377, kEglUuid = 0x335C;
constexpr unsigned kEglDevicePlatform = 0x313F;

std::string or_empty(const char* chars) {
  return chars != nullptr ? chars : "";
}

template <typename Signature>
Signature* egl_extension(const Loaded& egl, const char* name) {
  auto* find = egl.function<void*(const char*)>("eglGetProcAddress");
  return find != nullptr ? reinterpret_cast<Signature*>(find(name)) : nullptr;
}

// None for the software renderer.
std::optional<std::vector<std::string>> egl_ids(const Loaded& egl, Handle device) {
  auto* string_of = egl_extension<const char*(Handle, int)>(egl, "eglQueryDeviceStringEXT");
  auto* bytes_of = egl_extension<unsigned(Handle, int, int, void*, int*)>(egl, "eglQueryDeviceBinaryEXT");
  std::vector<std::string> ids;
  if (string_of == nullptr) return ids;
  const std::string extensions = or_empty(string_of(device, kEglExtensions));
  if (has_text(extensions, "EGL_MESA_device_software")) return std::nullopt;
  for (const int name : {kEglRenderFile, kEglCardFile}) {
    if (const char* path = string_of(device, name)) ids.emplace_back(path);
  }
  // Without nvidia-drm, NVIDIA's devices have no node to name.
  Uuid uuid{};
  int size = 0;
  if (bytes_of != nullptr && has_text(extensions, "EGL_EXT_device_persistent_id") &&
      bytes_of(device, kEglUuid, sizeof uuid, uuid.data(), &size) != 0) {
    ids.push_back("GPU-" + uuid_text(uuid));
  }
  return ids;
}

// Each of Vulkan's structures starts with its type and a link to the next.
struct VkApplicationInfo {
  int type = 0;
  const void* next = nullptr;
  const char* name = "gpufence";
  uint32_t version = 0;
  const char* engine_name = nullptr;
  uint32_t engine_version = 0;
  uint32_t api_version = 1U << 22 | 1U << 12;  // 1.1
};
struct VkInstanceCreateInfo {
  int type = 1;
  const void* next = nullptr;
  uint32_t flags = 0;
  const VkApplicationInfo* application = nullptr;
  uint32_t layer_count = 0;
  const char* const* layers = nullptr;
  uint32_t extension_count = 0;
  const char* const* extensions = nullptr;
};
struct VkPhysicalDeviceProperties2 {
  int type = 1000059001;
  void* next = nullptr;
  uint32_t api_version = 0, driver_version = 0, vendor_id = 0, device_id = 0;
  int device_type = 0;
  std::array<char, 1004> rest{};  // 804 are used
};
struct VkPhysicalDeviceIDProperties {
  int type = 1000071004;
  void* next = nullptr;
  Uuid device_uuid{};
  std::array<char, 32> rest{};
};
struct VkPhysicalDevicePCIBusInfoPropertiesEXT {
  int type = 1000212000;
  void* next = nullptr;
  uint32_t domain = ~0U, bus = 0, device = 0, function = 0;
};
struct VkPhysicalDeviceDrmPropertiesEXT {
  int type = 1000353000;
  void* next = nullptr;
  uint32_t has_card = 0, has_render = 0;
  int64_t card_major = 0, card_minor = 0, render_major = 0, render_minor = 0;
};
constexpr int kVulkanCpu = 4;

}  // namespace

// Mesa also lists the cards that it cannot open, so only one that initialises counts.
Answer ask_egl() {
  setenv("EGL_LOG_LEVEL", "fatal", 0);
  const Result<Loaded> egl = Loaded::open({"libEGL.so.1"});
  if (!egl) return {.complaint = egl.error().message};
  auto* list = egl_extension<unsigned(int, Handle*, int*)>(*egl, "eglQueryDevicesEXT");
  auto* display_of = egl_extension<Handle(unsigned, Handle, const int*)>(*egl, "eglGetPlatformDisplayEXT");
  auto* string_of = egl->function<const char*(Handle, int)>("eglQueryString");
  std::vector<Handle> devices(kMostDevices);
  int count = 0;
  if (list == nullptr || display_of == nullptr || string_of == nullptr ||
      list(kMostDevices, devices.data(), &count) == 0) {
    return {.complaint = "it cannot list devices"};
  }
  Answer answer;
  for (int index = 0; index < count; ++index) {
    const auto ids = egl_ids(*egl, devices[index]);
    if (!ids) continue;
    Handle display = display_of(kEglDevicePlatform, devices[index], nullptr);
    std::array<int, 2> release{};
    if (display == nullptr || egl->call("eglInitialize", display, &release[0], &release[1]) <= 0) {
      answer.has_dead_indices = true;
      continue;
    }
    answer.devices.push_back({index, *ids});
    const std::string version =
        text("{} ({})", or_empty(string_of(display, kEglVersion)), or_empty(string_of(display, kEglVendor)));
    if (!has_text(answer.version, version)) answer.version += (answer.version.empty() ? "" : ", ") + version;
    egl->call("eglTerminate", display);
  }
  return answer;
}

Answer ask_vulkan() {
  const Result<Loaded> vulkan = Loaded::open({"libvulkan.so.1"});
  if (!vulkan) return {.complaint = vulkan.error().message};
  auto* describe = vulkan->function<void(Handle, void*)>("vkGetPhysicalDeviceProperties2");
  if (describe == nullptr) return {.complaint = "it is older than Vulkan 1.1"};
  const VkApplicationInfo application;
  const VkInstanceCreateInfo request{.application = &application};
  Handle instance = nullptr;
  if (const int status = vulkan->call("vkCreateInstance", &request, Handle{}, &instance); status != 0)
    return {.complaint = text("vkCreateInstance gave error {}", status)};
  std::vector<Handle> devices(kMostDevices);
  uint32_t count = kMostDevices;
  if (const int status = vulkan->call("vkEnumeratePhysicalDevices", instance, &count, devices.data());
      status < 0)
    return {.complaint = text("vkEnumeratePhysicalDevices gave error {}", status)};

  Answer answer;
  for (uint32_t index = 0; index < count; ++index) {
    // A driver passes over the links that it does not know.
    VkPhysicalDeviceDrmPropertiesEXT drm;
    VkPhysicalDevicePCIBusInfoPropertiesEXT pci{.next = &drm};
    VkPhysicalDeviceIDProperties identity{.next = &pci};
    VkPhysicalDeviceProperties2 device{.next = &identity};
    describe(devices[index], &device);
    if (device.device_type == kVulkanCpu) continue;
    std::vector<std::string> ids;
    if (drm.has_render != 0) ids.push_back(text("/dev/dri/renderD{}", drm.render_minor));
    if (pci.domain != ~0U) ids.push_back(pci_address(pci.domain, pci.bus, pci.device, pci.function));
    ids.push_back("GPU-" + uuid_text(identity.device_uuid));
    answer.devices.push_back({static_cast<int>(index), std::move(ids)});
    answer.version = text("{}.{}.{}", device.api_version >> 22 & 0x7f, device.api_version >> 12 & 0x3ff,
                          device.api_version & 0xfff);
  }
  return answer;
}

}  // namespace gpufence::selftest
