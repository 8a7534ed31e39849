// A stand-in for a vendor's kernel driver, as preload.c calls it. It lists GPUs and computes nothing.
#pragma once

#include <stdbool.h>

// Beside /etc/ld.so.preload, so that whatever sees that file also finds what it names.
#define STAND_IN_FOLDER "/etc/gpufence-sim"
#define STAND_IN_STATE "/run/gpufence-sim/nvml"

// open and ioctl fail as the system calls do.
struct StandInDriver {
  int (*open)(const char* path);
  bool (*owns)(int fd);
  int (*ioctl)(unsigned long request, void* argument);
};
