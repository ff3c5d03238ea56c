// Times rocBLAS's sgemm and OpenBLAS's on the same matrices. Prints both in ms.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "../conformance/programs/loaded.h"

extern "C" int rocblas_create_handle(void** handle);
extern "C" void cblas_sgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                            const float* a, int lda, const float* b, int ldb, float beta, float* c, int ldc);

constexpr int kColumnMajor = 102, kPlain = 111, kSide = 1024;

template <typename Work> double best_milliseconds(Work work) {
  double best = INFINITY;
  for (int run = 0; run < 6; run++) {
    auto start = std::chrono::steady_clock::now();
    work();
    best = std::min(best, std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

int main() {
  // Small integers keep every sum exact.
  std::mt19937 random(1);
  std::vector<float> a(kSide * kSide), b(a.size()), want(a.size()), got(a.size());
  for (float& value : a) value = random() % 5;
  for (float& value : b) value = random() % 5;
  OnDevice<float> left(a), right(b), product(got);
  void* handle;
  if (rocblas_create_handle(&handle)) return 1;
  float one = 1, zero = 0;
  double ours = best_milliseconds([&] {
    call("rocblas_sgemm", handle, kPlain, kPlain, kSide, kSide, kSide, &one, left.data, kSide, right.data, kSide, &zero,
         product.data, kSide);
    call("hipDeviceSynchronize");
  });
  double theirs = best_milliseconds([&] {
    cblas_sgemm(kColumnMajor, kPlain, kPlain, kSide, kSide, kSide, 1, a.data(), kSide, b.data(), kSide, 0, want.data(),
                kSide);
  });
  call("hipMemcpy", got.data(), product.data, got.size() * sizeof(float), kDeviceToHost);
  if (got != want) return std::fputs("the products differ\n", stderr), 1;
  std::printf("%f %f\n", ours, theirs);
}
