// What checking does to a program beyond reporting. usage: effects CASE
#include <sys/resource.h>

#include "planted/harness.h"

__global__ void store(int* place) { *place = 42; }

__global__ void copy_one(int* out, const int* in) { *out = *in; }

void refused_write() {
  int on_host = 7;
  store<<<1, 1>>>(&on_host);
  MUST(hipDeviceSynchronize());
  printf("the host's variable holds %d\n", on_host);
}

void little_of_much() {
  constexpr size_t kCount = size_t(16) << 30;
  int* memory = unwritten(kCount);
  for (size_t at = 0; at < kCount; at += kCount / 64) {
    store<<<1, 1>>>(memory + at);
    copy_one<<<1, 1>>>(memory + at + 1, memory + at);
  }
  MUST(hipDeviceSynchronize());
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss / 1024);
}

int main(int, char** words) { return run(strcmp(words[1], "refused_write") ? little_of_much : refused_write); }
