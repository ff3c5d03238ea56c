// Kernels of the kinds that llama.cpp, JAX, CuPy and rocBLAS spend their time in, and of everyday image and indexing
// code. As in those libraries, sizes and strides are known only at run time. They are HIP and CUDA at once.
#pragma once

#ifdef __HIP__
#define SHUFFLE_XOR(value, step) __shfl_xor(value, step)
#else
#define SHUFFLE_XOR(value, step) __shfl_xor_sync(~0u, value, step)
#endif

// Over each 32 lanes, whatever the wave's size.
template <typename Combine> __device__ float across_32(float value, Combine combine) {
  for (int step = 16; step; step /= 2) value = combine(value, SHUFFLE_XOR(value, step));
  return value;
}
__device__ inline float sum_of_32(float value) {
  return across_32(value, [](float a, float b) { return a + b; });
}
__device__ inline float most_of_32(float value) {
  return across_32(value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ inline int dot_of_bytes(int a, int b, int sum) {
#if defined(__CUDA_ARCH__)
  return __dp4a(a, b, sum);
#elif defined(__GFX11__)
  return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#elif defined(__HIP_DEVICE_COMPILE__)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
  return 0;
#endif
}

KERNEL(blur) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || column >= n) return;
  float sum = 0;
  for (int i = -1; i <= 1; i++)
    for (int j = -1; j <= 1; j++) sum += x[min(max(row + i, 0), n - 1) * n + min(max(column + j, 0), n - 1)];
  out[row * n + column] = sum / 9;
}

KERNEL(particles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) advance((Particle*)out + i, (const Particle*)x + i);
}

KERNEL(grey) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || column >= n) return;
  const unsigned char* pixel = (const unsigned char*)keys + 3 * (row * n + column);
  ((unsigned char*)out)[row * n + column] = brightness(pixel[0], pixel[1], pixel[2]);
}

KERNEL(max_pool) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, side = n / 2;
  int column = i % side, row = i / side % side, plane = i / side / side;
  const float* corner = x + (plane * n + 2 * row) * n + 2 * column;
  out[i] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[n], corner[n + 1]));
}

// As an array library indexes any view: from the element's number, by 64-bit divisions.
KERNEL(broadcast_add) {
  const long long shape[3] = {n / 8, n, n}, left[3] = {(long long)n * n, n, 1}, right[3] = {n, 0, 1};
  long long size = shape[0] * n * n;
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    long long rest = i, a = 0, b = 0;
    for (int axis = 2; axis >= 0; axis--) {
      long long index = rest % shape[axis];
      rest /= shape[axis];
      a += index * left[axis], b += index * right[axis];
    }
    out[i] = x[a] + x[size + b];
  }
}

KERNEL(embedding) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = x[(size_t)(keys[i / n] % kTokens) * n + i % n];
}

KERNEL(take) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = x[keys[i] % kTableSize];
}

KERNEL(segment_sum) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&out[keys[i] % kSegments], x[i]);
}

KERNEL(softmax) {
  __shared__ float partial[8];
  x += blockIdx.x * n, out += blockIdx.x * n;
  auto across_block = [&](float value, float identity, auto across) {
    value = across(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    return across(threadIdx.x % 32 < 8 ? partial[threadIdx.x % 32] : identity);
  };
  float most = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) most = fmaxf(most, x[i]);
  most = across_block(most, -INFINITY, most_of_32);
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += out[i] = expf(x[i] - most);
  sum = across_block(sum, 0, sum_of_32);
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] /= sum;
}

KERNEL(rope) {
  int pair = threadIdx.x, token = blockIdx.x * blockDim.y + threadIdx.y, i = token * n + 2 * pair;
  if (2 * pair < n) rotate_pair(out + i, x[i], x[i + 1], token % 256 * powf(0.75f, pair));
}

KERNEL(half_silu) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  const Half* halves = (const Half*)keys;
  if (i < n) out[i] = gated(halves[i], halves[n + i]);
}

// A product of 8-bit weights and a vector, with four lanes to a block and 64 to a row.
KERNEL(quantised_gemv) {
  __shared__ float upper;
  const Quantised *vector = (const Quantised*)keys, *row = vector + (blockIdx.x + 1) * n;
  int thread = threadIdx.y * 32 + threadIdx.x;
  float sum = 0;
  for (int block = thread / 4; block < n; block += 16) {
    auto word = [&](const Quantised& from, int at) {
      const unsigned short* halves = (const unsigned short*)from.bytes + 4 * (thread % 4) + 2 * at;
      return halves[0] | halves[1] << 16;
    };
    int dot = 0;
    for (int at = 0; at < 2; at++) dot = dot_of_bytes(word(row[block], at), word(vector[block], at), dot);
    sum += (float)row[block].scale * (float)vector[block].scale * dot;
  }
  sum = sum_of_32(sum);
  if (thread == 32) upper = sum;
  __syncthreads();
  if (thread == 0) out[blockIdx.x] = sum + upper;
}

KERNEL(quantise) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = x[i], scale = most_of_32(fabsf(value)) / 127;
  Quantised& block = ((Quantised*)out)[i / 32];
  block.bytes[i % 32] = roundf(value / scale);
  if (i % 32 == 0) block.scale = scale;
}

// A thread for each row of a row-major matrix.
KERNEL(row_gemv) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += x[(row + 1) * n + k] * x[k];
  out[row] = sum;
}

// Each thread keeps a 4 x 4 part of a 64 x 64 tile in registers.
KERNEL(tiled_gemm) {
  __shared__ float left[8][64], right[8][64];
  const float* b = x + n * n;
  int thread = threadIdx.y * 16 + threadIdx.x, top = blockIdx.y * 64, first = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int depth = 0; depth < n; depth += 8) {
    for (int at = thread; at < 512; at += 256) {
      left[at % 8][at / 8] = x[(top + at / 8) * n + depth + at % 8];
      right[at / 64][at % 64] = b[(depth + at / 64) * n + first + at % 64];
    }
    __syncthreads();
    for (int k = 0; k < 8; k++)
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += left[k][threadIdx.y + 16 * i] * right[k][threadIdx.x + 16 * j];
    __syncthreads();
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) out[(top + threadIdx.y + 16 * i) * n + first + threadIdx.x + 16 * j] = sums[i][j];
}

// The butterflies of a Walsh-Hadamard transform, whose stride in shared memory doubles at each step.
KERNEL(butterflies) {
  __shared__ float values[512];
  x += blockIdx.x * n, out += blockIdx.x * n;
  for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] = x[i];
  for (int stride = 1; stride < n; stride *= 2) {
    __syncthreads();
    int i = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
    float a = values[i], b = values[i + stride];
    values[i] = a + b, values[i + stride] = a - b;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = values[i];
}
