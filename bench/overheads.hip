// usage: overheads LAUNCHES
// Runs one small kernel, then that many empty ones.
// Prints microseconds per empty launch, the peak of resident memory in KiB, and whether LLVM was loaded.
#include <hip/hip_runtime.h>
#include <sys/resource.h>

#include <chrono>
#include <fstream>
#include <string>

#include "check.h"

__global__ void empty() {}
__global__ void answer(int* out) { *out = 42; }

bool llvm_is_loaded() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);)
    if (line.find("libLLVM") != std::string::npos) return true;
  return false;
}

int main(int, char** argv) {
  int launches = std::atoi(argv[1]), *out, result = 0;
  CHECK(hipMalloc(&out, sizeof result));
  empty<<<1, 1>>>();
  answer<<<1, 1>>>(out);
  CHECK(hipMemcpy(&result, out, sizeof result, hipMemcpyDeviceToHost));
  CHECK(result - 42);
  CHECK(hipFree(out));

  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; i++) empty<<<1, 1>>>();
  CHECK(hipGetLastError());
  CHECK(hipDeviceSynchronize());
  std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%f %ld %d\n", took.count() / launches, usage.ru_maxrss, llvm_is_loaded());
}
