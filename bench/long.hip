// One kernel at two lengths, about 5,000 and 50,000 instructions, to show how translation time grows.
#include <hip/hip_runtime.h>

template <int Steps> __global__ void unrolled(float* out, const float* x, int n) {
  __shared__ float tile[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x, own = threadIdx.y * 32 + threadIdx.x;
  float sums[4] = {};
#pragma clang loop unroll_count(Steps)
  for (int step = 0; step < Steps; step++) {
    float value = x[i + step * n];
    if (value > step) value = expf(value) * x[int(value) & 1023];
    for (int k = 0; k < 4; k++) sums[k] = sums[k] * value + tile[(own + k + step) % 256];
    if (step % 8 == 0) {
      __syncthreads();
      tile[own] = sums[step / 8 % 4];
      __syncthreads();
    }
  }
  out[i] = sums[0] + sums[1] + sums[2] + sums[3];
}

template __global__ void unrolled<100>(float*, const float*, int);
template __global__ void unrolled<1000>(float*, const float*, int);
