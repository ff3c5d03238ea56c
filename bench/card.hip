// Times the kernels of basics.h at sizes that fill a large card. It builds as HIP, and with `nvcc -x cu`.
// Prints a line for each: name, median ms. Exits 1 if a sample of the outputs differs from the host's.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#else
#define API(name) cuda##name
#endif

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

#include "check.h"
#include "formulas.h"

// It needs the formulas.
#include "basics.h"

constexpr int kElements = 1 << 28, kPixels = 1 << 20, kImages = 64, kSide = 2048;
constexpr int kRounds = 11, kLaunchesPerRound = 10, kSamples = 4096;

float *out, *x;

__host__ __device__ float input(unsigned i) { return (i * 2654435761u >> 12) / float(1 << 20); }
__global__ void make_inputs(float* x) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = input(i);
}

// `tolerated` is how many samples may differ, for a chaotic kernel in which the placing of fused operations shows.
template <typename Expected>
void measure(const char* name, decltype(&saxpy) kernel, dim3 grid, dim3 block, int n, int outputs, Expected expected,
             int tolerated = 0) {
  auto run = [&](int launches) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; i++) kernel<<<grid, block>>>(out, x, nullptr, n);
    CHECK(API(DeviceSynchronize)());
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / launches;
  };
  CHECK(API(Memset)(out, 0, sizeof(float) * outputs));
  run(1);
  int wrong = 0;
  for (int sample = 0; sample < kSamples; sample++) {
    int at = sample * 2654435761u % outputs;
    float got, want = expected(at);
    CHECK(API(Memcpy)(&got, out + at, sizeof got, API(MemcpyDeviceToHost)));
    wrong += !(std::fabs(got - want) <= 1e-3f * std::fabs(want));
  }
  if (wrong > tolerated) {
    std::fprintf(stderr, "%s: %d of %d samples are wrong\n", name, wrong, kSamples);
    std::exit(1);
  }
  std::vector<double> times;
  for (int round = 0; round < kRounds; round++) times.push_back(run(kLaunchesPerRound));
  std::sort(times.begin(), times.end());
  std::printf("%s %.4f\n", name, times[kRounds / 2]);
}

template <typename Term> float sum_of(int count, Term term) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += term(i);
  return sum;
}

int main() {
  CHECK(API(Malloc)(&out, sizeof(float) * kElements));
  CHECK(API(Malloc)(&x, sizeof(float) * kElements));
  make_inputs<<<kElements / 256, 256>>>(x);
  measure("saxpy", saxpy, kElements / 256, 256, kElements, kElements, [](int i) { return 2.5f * input(i); });
  // Each row of the grid draws the same image.
  measure("mandelbrot", mandelbrot, dim3(kPixels / 256, kImages), 256, 0, kPixels, escape_time, kSamples / 200);
  measure("reduce", reduce, kElements / 256, 256, 0, kElements / 256,
          [](int block) { return sum_of(256, [=](int i) { return input(block * 256 + i); }); });
  measure("sgemm", sgemm, dim3(kSide / 16, kSide / 16), dim3(16, 16), kSide, kSide * kSide, [](int at) {
    return sum_of(kSide,
                  [=](int k) { return input(at / kSide * kSide + k) * input((kSide + k) * kSide + at % kSide); });
  });
}
