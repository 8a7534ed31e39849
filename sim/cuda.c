// A stand-in libcuda.so.1 that only lists devices, by the real one's rules: those that NVML can reach, in PCI
// order, then CUDA_VISIBLE_DEVICES up to its first entry that names none of them.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CUDA_API __attribute__((visibility("default")))

enum { kSuccess = 0, kNoDevice = 100, kInvalidDevice = 101, kUnknown = 999 };
enum { kMostDevices = 2048, kMostInstances = 7 };

struct Device {
  char uuid[96];
  unsigned index;  // an instance has its parent's
};

static struct Device reachable[kMostDevices];
static const struct Device* devices[kMostDevices];
static int reachable_count;
static int device_count;

static int ask_nvml(void) {
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  if (nvml == NULL) return 0;
  int (*init)(void) = dlsym(nvml, "nvmlInit_v2");
  int (*gpu_at)(unsigned, void**) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
  int (*instance_at)(void*, unsigned, void**) = dlsym(nvml, "nvmlDeviceGetMigDeviceHandleByIndex");
  int (*mig_mode)(void*, unsigned*, unsigned*) = dlsym(nvml, "nvmlDeviceGetMigMode");
  int (*uuid_of)(void*, char*, unsigned) = dlsym(nvml, "nvmlDeviceGetUUID");
  if (init() != 0) return 0;
  reachable_count = 0;
  void* gpu = NULL;
  for (unsigned index = 0; gpu_at(index, &gpu) == 0; ++index) {
    unsigned is_cut = 0;
    unsigned pending = 0;
    mig_mode(gpu, &is_cut, &pending);
    for (unsigned slot = 0; slot < (is_cut ? kMostInstances : 1); ++slot) {
      void* part = gpu;
      if (is_cut && instance_at(gpu, slot, &part) != 0) continue;
      struct Device* device = &reachable[reachable_count++];
      device->index = index;
      uuid_of(part, device->uuid, sizeof device->uuid);
    }
  }
  return 1;
}

static const struct Device* named(const char* entry) {
  char* end = NULL;
  const long index = strtol(entry, &end, 10);
  const size_t length = strcspn(entry, ",");
  for (const struct Device* device = reachable; device < reachable + reachable_count; ++device) {
    if (end != entry ? device->index == index : length > 4 && strncmp(device->uuid, entry, length) == 0)
      return device;
  }
  return NULL;
}

CUDA_API int cuInit(unsigned flags) {
  (void)flags;
  if (!ask_nvml()) return kUnknown;
  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  for (device_count = 0; device_count < reachable_count;) {
    const struct Device* device = mask != NULL ? named(mask) : &reachable[device_count];
    if (device == NULL) break;
    devices[device_count++] = device;
    if (mask == NULL) continue;
    mask += strcspn(mask, ",");
    if (*mask == ',') ++mask;
  }
  return device_count > 0 ? kSuccess : kNoDevice;
}

CUDA_API int cuDriverGetVersion(int* version) {
  *version = 13000;
  return kSuccess;
}

CUDA_API int cuDeviceGetCount(int* count) {
  *count = device_count;
  return kSuccess;
}

CUDA_API int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < device_count ? kSuccess : kInvalidDevice;
}

CUDA_API int cuDeviceGetUuid_v2(unsigned char* uuid, int device) {
  if (device < 0 || device >= device_count) return kInvalidDevice;
  const char* digits = devices[device]->uuid + strlen("GPU-");
  for (int i = 0; i < 16 && *digits != '\0'; ++i) {
    if (*digits == '-') ++digits;
    char pair[3] = {0};
    digits += strlen(strncpy(pair, digits, 2));
    uuid[i] = (unsigned char)strtoul(pair, NULL, 16);
  }
  return kSuccess;
}
