// move FILE COMMAND...: has a child write this process into FILE, a cgroup.procs, and becomes the command.
// The service cannot fence a caller with less, so this shows the kernel's share of such a launch.
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 3) return 1;
  if (fork() == 0) _exit(dprintf(open(argv[1], O_WRONLY), "%d", getppid()) < 0);
  int status = 1;
  if (wait(&status) > 0 && status == 0) execvp(argv[2], argv + 2);
  return 1;
}
