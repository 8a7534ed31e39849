// A stand-in for libEGL.so.1, libvulkan.so.1 and libamdhip64.so on a simulated node, compiled against EGL's
// and Vulkan's real headers. Its GPUs are the render nodes that open, in the order of their minors.
// STAND_IN=leaky: it uses those that do not open, too. STAND_IN=software: it has only the software renderer.
// STAND_IN=unordered: HIP ignores the order of its mask. STAND_IN=crash: EGL crashes where a GPU is closed.
#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan_core.h>

enum { kFirstRenderMinor = 128, kMostCards = 64, kHipNoDevice = 100 };

static struct Card {
  int minor;  // 0 for the software renderer, which comes last
  char node[32];
  char pci[16];
} cards[kMostCards + 1];
static int card_count;

static int is(const char* mode) {
  const char* chosen = getenv("STAND_IN");
  return chosen != NULL && strcmp(chosen, mode) == 0;
}

static int opens(const struct Card* card) {
  if (card->minor == 0 || is("leaky")) return 1;
  // Landlock answers only a real open. A permitted node with no driver gives ENXIO or ENODEV.
  const int fd = open(card->node, O_RDWR);
  return fd >= 0 ? close(fd) == 0 : errno == ENXIO || errno == ENODEV;
}

__attribute__((constructor)) static void find_cards(void) {
  for (int minor = kFirstRenderMinor; minor < kFirstRenderMinor + kMostCards && !is("software"); ++minor) {
    char link[64];
    char device[PATH_MAX];
    snprintf(link, sizeof link, "/sys/class/drm/renderD%d/device", minor);
    if (realpath(link, device) == NULL) continue;
    struct Card* card = &cards[card_count++];
    card->minor = minor;
    snprintf(card->node, sizeof card->node, "/dev/dri/renderD%d", minor);
    snprintf(card->pci, sizeof card->pci, "%s", strrchr(device, '/') + 1);
  }
  ++card_count;
}

// Like Mesa's, it lists the cards that it cannot open.
static EGLBoolean query_devices(EGLint most, EGLDeviceEXT* devices, EGLint* count) {
  for (*count = 0; *count < card_count && *count < most; ++*count) devices[*count] = &cards[*count];
  return EGL_TRUE;
}

static const char* query_device_string(EGLDeviceEXT device, EGLint name) {
  const struct Card* card = device;
  if (name == EGL_EXTENSIONS) return card->minor == 0 ? "EGL_MESA_device_software" : "EGL_EXT_device_drm";
  return name == EGL_DRM_RENDER_NODE_FILE_EXT && card->minor != 0 ? card->node : NULL;
}

static EGLDisplay get_display(EGLenum platform, void* device, const EGLint* attributes) {
  return platform == EGL_PLATFORM_DEVICE_EXT && attributes == NULL ? device : EGL_NO_DISPLAY;
}

__eglMustCastToProperFunctionPointerType eglGetProcAddress(const char* name) {
  const PFNEGLQUERYDEVICESEXTPROC devices = query_devices;
  const PFNEGLQUERYDEVICESTRINGEXTPROC string = query_device_string;
  const PFNEGLGETPLATFORMDISPLAYEXTPROC display = get_display;
  if (strcmp(name, "eglQueryDevicesEXT") == 0) return (void (*)(void))devices;
  if (strcmp(name, "eglQueryDeviceStringEXT") == 0) return (void (*)(void))string;
  return strcmp(name, "eglGetPlatformDisplayEXT") == 0 ? (void (*)(void))display : NULL;
}

EGLBoolean eglInitialize(EGLDisplay display, EGLint* major, EGLint* minor) {
  if (is("crash") && !opens(display)) abort();
  *major = 1;
  *minor = 5;
  return opens(display) ? EGL_TRUE : EGL_FALSE;
}

const char* eglQueryString(EGLDisplay display, EGLint name) {
  (void)display;
  return name == EGL_VERSION ? "1.5" : name == EGL_VENDOR ? "stand-in" : NULL;
}

VkResult vkCreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                          VkInstance* instance) {
  *instance = (VkInstance)cards;
  const int is_sound = allocator == NULL && info->sType == VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO &&
                       info->enabledExtensionCount == 0 &&
                       info->pApplicationInfo->sType == VK_STRUCTURE_TYPE_APPLICATION_INFO &&
                       info->pApplicationInfo->apiVersion == VK_API_VERSION_1_1;
  return is_sound ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED;
}

VkResult vkEnumeratePhysicalDevices(VkInstance instance, uint32_t* count, VkPhysicalDevice* devices) {
  (void)instance;
  *count = 0;
  for (struct Card* card = cards; card < cards + card_count; ++card) {
    if (opens(card)) devices[(*count)++] = (VkPhysicalDevice)card;
  }
  return VK_SUCCESS;
}

// Cards with an even minor give their node, and the others their PCI address.
void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* out) {
  const struct Card* card = (const struct Card*)device;
  if (out->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2) abort();
  out->properties = (VkPhysicalDeviceProperties){
      .apiVersion = VK_MAKE_API_VERSION(0, 1, 3, 7),
      .deviceType = card->minor == 0 ? VK_PHYSICAL_DEVICE_TYPE_CPU : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
  for (VkBaseOutStructure* next = out->pNext; next != NULL; next = next->pNext) {
    VkPhysicalDeviceDrmPropertiesEXT* drm = (void*)next;
    VkPhysicalDevicePCIBusInfoPropertiesEXT* pci = (void*)next;
    if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRM_PROPERTIES_EXT) {
      drm->hasRender = card->minor % 2 == 0;
      drm->renderMinor = card->minor;
    } else if (next->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT) {
      if (card->minor % 2 == 0) continue;
      pci->pciDomain = (uint32_t)strtoul(card->pci, NULL, 16);
      pci->pciBus = (uint32_t)strtoul(card->pci + 5, NULL, 16);
      pci->pciDevice = (uint32_t)strtoul(card->pci + 8, NULL, 16);
      pci->pciFunction = (uint32_t)strtoul(card->pci + 11, NULL, 16);
    } else if (next->sType != VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES) {
      abort();
    }
  }
}

static const struct Card* hip_devices[kMostCards];

int hipRuntimeGetVersion(int* version) {
  *version = 60241133;
  return 0;
}

// Its masks hold single digits.
int hipGetDeviceCount(int* count) {
  const struct Card* open[kMostCards];
  int open_count = 0;
  for (const struct Card* card = cards; card->minor != 0; ++card) {
    if (opens(card)) open[open_count++] = card;
  }
  const char* mask = getenv("ROCR_VISIBLE_DEVICES");
  if (mask == NULL) mask = getenv("CUDA_VISIBLE_DEVICES");
  for (*count = 0; *count < open_count; ++*count) {
    if (mask != NULL && (int)strlen(mask) <= 2 * *count) break;
    const int named = mask == NULL ? *count : mask[2 * (size_t)*count] - '0';
    if (named < 0 || named >= open_count) break;
    hip_devices[*count] = open[is("unordered") ? *count : named];
  }
  return *count > 0 ? 0 : kHipNoDevice;
}

int hipDeviceGetPCIBusId(char* id, int size, int device) {
  snprintf(id, (size_t)size, "%s", hip_devices[device]->pci);
  return 0;
}
