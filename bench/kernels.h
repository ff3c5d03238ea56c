// A kernel for each job of workloads.h, written as for a GPU, with no thought of anygpu.
#pragma once
#include <map>
#include <string>

#include "workloads.h"

// They need the formulas, which come with the above.
#include "basics.h"
#include "client_kernels.h"

KERNEL(convolution) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n - 4 || column >= n - 4) return;
  const float* weights = x + n * n;
  float sum = 0;
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 5; j++) sum += weights[i * 5 + j] * x[(row + i) * n + column + j];
  out[row * (n - 4) + column] = sum;
}

KERNEL(histogram) {
  __shared__ unsigned counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  int share = n / gridDim.x;
  const unsigned char* bytes = (const unsigned char*)keys + blockIdx.x * share;
  for (int i = threadIdx.x; i < share; i += blockDim.x) atomicAdd(&counts[bytes[i]], 1);
  __syncthreads();
  atomicAdd((unsigned*)out + threadIdx.x, counts[threadIdx.x]);
}

KERNEL(scan) {
  __shared__ float wave_sums[8];
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
  float sum = x[i];
  for (int step = 1; step < warpSize; step *= 2) {
    float below = __shfl_up(sum, step);
    if (lane >= step) sum += below;
  }
  if (lane == warpSize - 1) wave_sums[wave] = sum;
  __syncthreads();
  for (int earlier = 0; earlier < wave; earlier++) sum += wave_sums[earlier];
  out[i] = sum;
}

KERNEL(sparse) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (unsigned at = keys[row]; at < keys[row + 1]; at++) sum += x[n + at] * x[keys[n + 1 + at]];
  out[row] = sum;
}

KERNEL(sort_step) {
  int pair = blockIdx.x * blockDim.x + threadIdx.x, i = 2 * pair - (pair & (n - 1));
  float a = x[i], b = x[i + n];
  bool swap = (a > b) == !(i & 1024);
  out[i] = swap ? b : a, out[i + n] = swap ? a : b;
}

KERNEL(layer_norm) {
  __shared__ float2 wave_sums[8];
  x += blockIdx.x * n, out += blockIdx.x * n;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += x[i], squares += x[i] * x[i];
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_xor(sum, step), squares += __shfl_xor(squares, step);
  if (threadIdx.x % warpSize == 0) wave_sums[threadIdx.x / warpSize] = {sum, squares};
  __syncthreads();
  sum = squares = 0;
  for (int wave = 0; wave < 256 / warpSize; wave++) sum += wave_sums[wave].x, squares += wave_sums[wave].y;
  float mean = sum / n, scale = rsqrtf(squares / n - mean * mean + 1e-5f);
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = (x[i] - mean) * scale + 4;
}

KERNEL(strided) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[3 * i] * x[3 * i] + x[3 * i + 1] * x[3 * i + 1] + x[3 * i + 2] * x[3 * i + 2];
}

KERNEL(transpose) {
  __shared__ float tile[32][33];
  int left = blockIdx.x * 32, top = blockIdx.y * 32, j = threadIdx.x;
  for (int i = threadIdx.y; i < 32; i += 8) tile[i][j] = x[(top + i) * n + left + j];
  __syncthreads();
  for (int i = threadIdx.y; i < 32; i += 8) out[(left + i) * n + top + j] = tile[j][i];
}

KERNEL(black_scholes) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = call_price(x[i], x[n + i], x[2 * n + i]);
}

KERNEL(n_body) {
  __shared__ float4 others[128];
  const float4* bodies = (const float4*)x;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 own = bodies[i];
  float sum = 0;
  for (int first = 0; first < n; first += 128) {
    others[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (float4 other : others) sum += potential(own.x - other.x, own.y - other.y, own.z - other.z, other.w);
    __syncthreads();
  }
  out[i] = sum;
}

#define NAMED(name) {#name, name}
const std::map<std::string, decltype(&saxpy)> kernels = {
    NAMED(saxpy), NAMED(mandelbrot), NAMED(reduce), NAMED(sgemm), NAMED(convolution),
    NAMED(histogram), NAMED(scan), NAMED(sparse), NAMED(sort_step), NAMED(layer_norm),
    NAMED(strided), NAMED(transpose), NAMED(black_scholes), NAMED(n_body), NAMED(blur),
    NAMED(particles), NAMED(grey), NAMED(max_pool), NAMED(broadcast_add), NAMED(embedding),
    NAMED(take), NAMED(segment_sum), NAMED(softmax), NAMED(rope), NAMED(half_silu),
    NAMED(quantised_gemv), NAMED(quantise), NAMED(row_gemv), NAMED(tiled_gemm), NAMED(butterflies)};
