// usage: squares ROUNDS [large [EXIT_AFTER_MS]], or squares late
// Runs one kernel, small or large, and checks it; or exits that long after the launch, without waiting for it.
// `late` runs the small one in main and the large one in a static destructor.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

constexpr int kThreads = 256;

template <int Steps> __host__ __device__ unsigned squared(unsigned x, int rounds) {
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int step = 0; step < Steps; step++) x = (x * x + step) ^ x >> 7;
  return x;
}

template <int Steps> __global__ void squares(unsigned* out, int rounds) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  out[id] = squared<Steps>(id, rounds);
}

template <int Steps> int run(int rounds, const char* exit_after) {
  unsigned *out, got[kThreads];
  if (hipMalloc(&out, sizeof got) != hipSuccess) return 1;
  squares<Steps><<<kThreads / 32, 32>>>(out, rounds);
  if (exit_after) return usleep(1000 * std::atoi(exit_after));
  if (hipMemcpy(got, out, sizeof got, hipMemcpyDeviceToHost) != hipSuccess) return 1;
  for (unsigned id = 0; id < kThreads; id += 17)
    if (got[id] != squared<Steps>(id, rounds)) return 1;
  return std::puts("right") < 0;
}

struct Late {
  bool wanted = false;
  ~Late() {
    if (wanted && run<400>(1, nullptr)) _exit(1);
  }
};

int main(int argc, char** argv) {
  // Made here, it is destroyed before the program's kernels are unregistered.
  static Late late;
  late.wanted = argv[1][0] == 'l';
  return argc > 2 ? run<400>(std::atoi(argv[1]), argv[3]) : run<1>(std::atoi(argv[1]), nullptr);
}
