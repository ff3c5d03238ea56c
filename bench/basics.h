// Four kernels that each stress one thing: bandwidth, divergence, barriers and shared memory. They are HIP and CUDA at
// once.
#pragma once

#define KERNEL(name) __global__ void name(float* out, const float* x, const unsigned* keys, int n)

KERNEL(saxpy) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] += 2.5f * x[i];
}

KERNEL(mandelbrot) {
  int pixel = blockIdx.x * blockDim.x + threadIdx.x;
  out[pixel] = escape_time(pixel);
}

KERNEL(reduce) {
  __shared__ float sums[256];
  int i = threadIdx.x;
  sums[i] = x[blockIdx.x * 256 + i];
  __syncthreads();
  for (int step = 128; step > 0; step /= 2) {
    if (i < step) sums[i] += sums[i + step];
    __syncthreads();
  }
  if (i == 0) out[blockIdx.x] = sums[0];
}

KERNEL(sgemm) {
  __shared__ float left[16][16], right[16][16];
  const float* b = x + n * n;
  int i = threadIdx.y, j = threadIdx.x, row = blockIdx.y * 16 + i, column = blockIdx.x * 16 + j;
  float sum = 0;
  for (int first = 0; first < n; first += 16) {
    left[i][j] = x[row * n + first + j];
    right[i][j] = b[(first + i) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += left[i][k] * right[k][j];
    __syncthreads();
  }
  out[row * n + column] = sum;
}
