// A stand-in libcuda.so.1 that only counts devices, by the real one's rules: the GPUs whose nodes open, in
// PCI order, then CUDA_VISIBLE_DEVICES up to its first entry that names none of them.
// The node's GPUs are compiled in (-DGPUS=...), because a container need not see the simulated /proc/driver.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kSuccess = 0, kNoDevice = 100, kInvalidDevice = 101, kMostGpus = 256 };

struct Gpu {
  const char* uuid;
  int minor;
};

static const struct Gpu kGpus[] = {GPUS{NULL, 0}};
static const struct Gpu* devices[kMostGpus];
static int device_count;

static int opens(const struct Gpu* gpu) {
  char path[32];
  snprintf(path, sizeof path, "/dev/nvidia%d", gpu->minor);
  const int fd = open(path, O_RDWR);
  if (fd < 0) return errno == ENXIO || errno == ENODEV;
  close(fd);
  return 1;
}

// An entry of NULL stands for the GPU at `position`.
static const struct Gpu* named(const char* entry, int position) {
  char* end = NULL;
  const int by_uuid = entry != NULL && strncmp(entry, "GPU-", 4) == 0;
  if (entry != NULL && !by_uuid) position = (int)strtol(entry, &end, 10);
  if (end != NULL && end == entry) return NULL;
  for (const struct Gpu* gpu = kGpus; gpu->uuid != NULL; ++gpu) {
    if (!opens(gpu)) continue;
    if (by_uuid ? strncmp(gpu->uuid, entry, strlen(entry)) == 0 : position-- == 0) return gpu;
  }
  return NULL;
}

int cuInit(unsigned flags) {
  (void)flags;
  const char* mask = getenv("CUDA_VISIBLE_DEVICES");
  char* copy = mask != NULL ? strdup(mask) : NULL;
  char* rest = copy;
  for (device_count = 0; device_count < kMostGpus && (mask == NULL || rest != NULL); ++device_count) {
    devices[device_count] = named(strsep(&rest, ","), device_count);
    if (devices[device_count] == NULL) break;
  }
  free(copy);
  return device_count > 0 ? kSuccess : kNoDevice;
}

int cuDriverGetVersion(int* version) {
  *version = 12040;
  return kSuccess;
}

int cuDeviceGetCount(int* count) {
  *count = device_count;
  return kSuccess;
}

// The name of a device is that of its node: "nvidia3".
int cuDeviceGetName(char* name, int size, int device) {
  if (device < 0 || device >= device_count) return kInvalidDevice;
  snprintf(name, (size_t)size, "nvidia%d", devices[device]->minor);
  return kSuccess;
}
