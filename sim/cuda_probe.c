// gpufence-cuda-probe: prints on one line the UUIDs of the devices that libcuda.so.1 lists, in CUDA's order.
// Where CUDA fails it prints "error N" and exits 1. It shares no code with gpufence, so that it can judge it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(int status) {
  if (status == 0) return;
  printf("error %d\n", status);
  exit(1);
}

int main(void) {
  void* cuda = dlopen("libcuda.so.1", RTLD_NOW);
  if (cuda == NULL) return puts(dlerror()), 1;
  int (*init)(unsigned) = dlsym(cuda, "cuInit");
  int (*get_count)(int*) = dlsym(cuda, "cuDeviceGetCount");
  int (*get_device)(int*, int) = dlsym(cuda, "cuDeviceGet");
  // The older call gives a MIG instance its parent's UUID.
  int (*get_gpu_uuid)(unsigned char*, int) = dlsym(cuda, "cuDeviceGetUuid");
  int (*get_uuid)(unsigned char*, int) = dlsym(cuda, "cuDeviceGetUuid_v2");
  int count = 0;
  check(init(0));
  check(get_count(&count));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    unsigned char gpu[16];
    unsigned char uuid[16];
    check(get_device(&device, ordinal));
    check(get_gpu_uuid(gpu, device));
    check(get_uuid(uuid, device));
    printf("%s%s", ordinal > 0 ? " " : "", memcmp(gpu, uuid, sizeof uuid) == 0 ? "GPU-" : "MIG-");
    for (int i = 0; i < 16; ++i) printf("%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
  }
  return puts("") < 0 || fflush(stdout) != 0;
}
