// cuda-probe: loads libcuda.so.1 as a framework would, and prints its devices in CUDA's order, or the fault.
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == NULL) {
    puts(dlerror());
    return 1;
  }
  int (*init)(unsigned) = (int (*)(unsigned))dlsym(library, "cuInit");
  int (*name_of)(char*, int, int) = (int (*)(char*, int, int))dlsym(library, "cuDeviceGetName");
  if (init(0) != 0) {
    puts("no CUDA-capable device is detected");
    return 1;
  }
  char name[32];
  for (int i = 0; name_of(name, sizeof name, i) == 0; ++i) printf("%s%s", i > 0 ? " " : "", name);
  puts("");
  return 0;
}
