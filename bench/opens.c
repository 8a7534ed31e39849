// Prints the nanoseconds that one open and close of /dev/null takes, in the quickest of many rounds. A device
// program tries every one of its ranges on that node before it permits it.
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(void) {
  enum { kRounds = 50, kOpens = 500 };
  double least = 1e18;
  for (int round = 0; round < kRounds; ++round) {
    const double start = now_ns();
    for (int i = 0; i < kOpens; ++i) {
      if (close(open("/dev/null", O_RDWR)) != 0) return 1;
    }
    const double taken = now_ns() - start;
    if (taken < least) least = taken;
  }
  printf("%.0f\n", least / kOpens);
  return 0;
}
