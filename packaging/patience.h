// Under an emulator, LLVM takes minutes over the largest test kernels. This stretches each case's time limit.

#include <unistd.h>

#define alarm(seconds) alarm(SLOWDOWN * (seconds))
