// usage: squares ROUNDS [large [EXIT_AFTER_MS]], or squares late, or squares until FOLDER, or squares two, or squares again
// Runs one kernel, small or large, and checks it; or exits that long after the launch, without waiting for it.
// `late` runs the small one in main and the large one in a static destructor.
// `until` keeps one launch going until the cache in FOLDER has code for the kernel's entry and for its loop.
// `two` runs short launches on device 1 for as long as a very long one of the same kernel lasts on device 0.
// `again` repeats one launch for long enough to have it tailored.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

constexpr int kThreads = 256;

#ifdef MOVED
// Comes first, and so moves the other kernels.
__global__ void newcomer(unsigned* out) { out[threadIdx.x] = MOVED; }
#endif

#ifndef SHIFT
#define SHIFT 7
#endif

template <int Steps> __host__ __device__ unsigned squared(unsigned x, int rounds) {
  for (int round = 0; round < rounds; round++)
#pragma unroll
    for (int step = 0; step < Steps; step++) x = (x * x + step) ^ x >> SHIFT;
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

__global__ void square_until(volatile unsigned* stop, unsigned* out) {
  unsigned x = threadIdx.x, rounds = 0;
  for (; !*stop; rounds++) x = squared<8>(x, 1);
  out[2 * threadIdx.x] = rounds, out[2 * threadIdx.x + 1] = x;
}

int run_until_compiled(const char* cache) {
  unsigned *stop, *out;
  if (hipHostMalloc(&stop, 4) || hipHostMalloc(&out, 8 * 64)) return 1;
  *stop = 0;
  square_until<<<1, 64>>>(stop, out);
  using Entries = std::filesystem::directory_iterator;
  std::error_code not_made_yet;
  while (std::distance(Entries(cache, not_made_yet), Entries()) < 2) usleep(1000);
  usleep(20000);
  *(volatile unsigned*)stop = 1;
  if (hipDeviceSynchronize()) return 1;
  for (unsigned id = 0; id < 64; id += 9)
    if (out[2 * id + 1] != squared<8>(id, out[2 * id])) return 1;
  return std::puts("right") < 0;
}

int run_beside_a_long_launch() {
  unsigned* out;
  if (hipMalloc(&out, 4 * kThreads)) return 1;
  squares<1><<<kThreads / 32, 32>>>(out, 2000000000);
  while (!hipSetDevice(0) && hipStreamQuery(nullptr) == hipErrorNotReady)
    if (hipSetDevice(1) || run<1>(20000, nullptr)) return 1;
  return 0;
}

int run_again() {
  for (auto start = std::chrono::steady_clock::now(); std::chrono::steady_clock::now() - start < std::chrono::seconds(1);)
    if (run<1>(50000, nullptr)) return 1;
  return 0;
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
  if (argv[1][0] == 'u') return run_until_compiled(argv[2]);
  if (argv[1][0] == 't') return run_beside_a_long_launch();
  if (argv[1][0] == 'a') return run_again();
  late.wanted = argv[1][0] == 'l';
  return argc > 2 ? run<400>(std::atoi(argv[1]), argv[3]) : run<1>(std::atoi(argv[1]), nullptr);
}
