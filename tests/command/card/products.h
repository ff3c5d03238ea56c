// Matrix products as libraries write them: the factors come from shared memory, and the sums go round a loop.
#pragma once
#include <cmath>
#include <random>

template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));

constexpr int kSide = 32, kStep = 16, kSteps = 4, kDepth = kStep * kSteps;

// The part of a 32 x 32 product that one wave's instruction covers, and which of it a lane holds.
#if defined(__GFX9__)
constexpr int kTile = 32, kFactors = 4, kSums = 16, kInner = 8;
__device__ inline int row_of(int sum, int run) { return sum / 4 * 8 + run * 4 + sum % 4; }
#define HALVES(a, b, c) __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0)
#define BFLOATS(a, b, c) __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(a, b, c, 0, 0, 0)
#elif defined(__GFX12__)
constexpr int kTile = 16, kFactors = 8, kSums = 8, kInner = 16;
__device__ inline int row_of(int sum, int run) { return run * 8 + sum; }
#define HALVES __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#define BFLOATS __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12
#else
constexpr int kTile = 16, kFactors = 16, kSums = 8, kInner = 16;
__device__ inline int row_of(int sum, int run) { return sum * 2 + run; }
#define HALVES __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#define BFLOATS __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32
#endif

// One wave multiplies A by B's transpose. Before each step it scales each column's sums, as attention does.
template <typename T>
__global__ void tiled_product(const T* a, const T* b, const float* scales, float* out, int steps) {
#ifdef __HIP_DEVICE_COMPILE__
  using Factors = Vector<T, kFactors>;
  alignas(32) __shared__ T left[kSide][kStep], right[kSide][kStep];
  int own = threadIdx.x % kTile, run = threadIdx.x / kTile, first = run * kFactors % kInner;
  for (int top = 0; top < kSide; top += kTile)
    for (int column = own; column < kSide; column += kTile) {
      Vector<float, kSums> sums = 0;
      for (int step = 0; step < steps; step++) {
        __syncthreads();
        for (int at = threadIdx.x; at < kSide * kStep; at += blockDim.x) {
          int from = at / kStep * kDepth + step * kStep + at % kStep;
          left[at / kStep][at % kStep] = a[from], right[at / kStep][at % kStep] = b[from];
        }
        __syncthreads();
        sums *= scales[column];
        for (int k = first; k < first + kStep; k += kInner) {
          Factors x = *(Factors*)&left[top + own][k], y = *(Factors*)&right[column][k];
          if constexpr (std::is_same_v<T, _Float16>) sums = HALVES(x, y, sums);
          else sums = BFLOATS(x, y, sums);
        }
      }
      for (int sum = 0; sum < kSums; sum++) out[(top + row_of(sum, run)) * kSide + column] = sums[sum];
    }
#endif
}

// A bfloat is given as its bits.
inline double value_of(_Float16 half) { return half; }
inline double value_of(short bfloat) { return __builtin_bit_cast(float, unsigned(bfloat) << 16); }
inline void set(_Float16& half, float value) { half = value; }
inline void set(short& bfloat, float value) { bfloat = __builtin_bit_cast(unsigned, value) >> 16; }

// Each sum is within the bound of as many single-precision additions. The first rows hold the special values.
template <typename T> void product_within_its_bound(float denormal) {
  T *a = zeroed<T>(kSide * kDepth), *b = zeroed<T>(kSide * kDepth);
  float *scales = zeroed<float>(kSide), *out = zeroed<float>(kSide * kSide);
  std::mt19937 random(1);
  auto any = [&] { return std::ldexp(int(random() % 4096) - 1024, -int(random() % 12)); };
  for (int at = 0; at < kSide * kDepth; at++) set(a[at], at < kDepth ? 0 : any()), set(b[at], any());
  set(a[3], denormal), set(a[kDepth + 20], INFINITY), set(a[2 * kDepth + 40], NAN);
  for (int column = 0; column < kSide; column++) scales[column] = 1 << column % 3;
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  tiled_product<<<1, properties.warpSize>>>(a, b, scales, out, kSteps);
  CHECK(hipDeviceSynchronize());

  for (int at = 0; at < kSide * kSide; at++) {
    double exact = 0, size = 0, got = out[at];
    for (int k = 0; k < kDepth; k++) {
      double term = value_of(a[at / kSide * kDepth + k]) * value_of(b[at % kSide * kDepth + k]);
      double scale = k % kStep ? 1 : scales[at % kSide];
      exact = exact * scale + term, size = size * scale + std::fabs(term);
    }
    bool is_special = !std::isfinite(exact), is_same = got == exact || (std::isnan(got) && std::isnan(exact));
    EXPECT(is_special ? is_same : std::fabs(got - exact) <= kDepth * 0x1p-24 * size);
  }
}

// A product as Triton writes it: the tiles are swizzled, and the next ones are read meanwhile.
__global__ void pipelined_product(const uint4* a, const uint4* b, float* out, unsigned turns) {
#ifdef __HIP_DEVICE_COMPILE__
  constexpr unsigned kTiles = kSide / kTile, kLanes = kTile * kTile / kSums, kFetches = kSide * 4 / kLanes;
  constexpr unsigned kPiece = kFactors < 8 ? kFactors : 8, kPieces = kSide / kPiece;
  using Piece = Vector<_Float16, kPiece>;
  __shared__ Piece staged[2][kSide * kPieces];
  auto place = [](unsigned row, unsigned k) { return row * kPieces + (k / kPiece ^ row / 2 % kPieces); };
  unsigned lane = threadIdx.x % kLanes, own = lane % kTile, run = lane / kTile;
  Vector<_Float16, 8> fetched[2][kFetches];
  auto fetch = [&](unsigned turn) {
    for (unsigned at = 0; at < 2 * kFetches; at++)
      __builtin_memcpy(&fetched[at % 2][at / 2], (at % 2 ? b : a) + (turn * kFetches + at / 2) * kLanes + lane, 16);
  };
  auto stage = [&] {
    for (unsigned at = 0; at < 2 * kFetches; at++)
      for (unsigned k = 0; k < 8; k += kPiece) {
        unsigned index = at / 2 * kLanes + lane;
        Piece piece;
        for (unsigned element = 0; element < kPiece; element++) piece[element] = fetched[at % 2][at / 2][k + element];
        staged[at % 2][place(index / 4, index % 4 * 8 + k)] = piece;
      }
  };
  auto factor = [&](unsigned which, unsigned tile, unsigned k) {
    Vector<_Float16, kFactors> elements;
    for (unsigned at = 0; at < kFactors; at += kPiece) {
      Piece piece = staged[which][place(tile * kTile + own, k + run * kFactors % kInner + at)];
      for (unsigned element = 0; element < kPiece; element++) elements[at + element] = piece[element];
    }
    return elements;
  };
  Vector<float, kSums> sums[kTiles * kTiles] = {};
  fetch(0), stage();
  for (unsigned turn = 1; turn <= turns; turn++) {
    fetch(turn);
    __syncthreads();
#pragma unroll
    for (unsigned k = 0; k < kSide; k += kInner)
      for (unsigned at = 0; at < kTiles * kTiles; at++)
        sums[at] = HALVES(factor(0, at / kTiles, k), factor(1, at % kTiles, k), sums[at]);
    __syncthreads();
    stage();
  }
  for (unsigned at = 0; at < kTiles * kTiles; at++)
    for (unsigned sum = 0; sum < kSums; sum++)
      out[(at / kTiles * kTile + row_of(sum, run)) * kSide + at % kTiles * kTile + own] = sums[at][sum];
#endif
}

// Sums of small whole numbers are exact. Each turn has a square of each factor, and one more is read but not used.
inline void product_through_a_pipeline() {
  constexpr int kTurns = 3, kSquare = kSide * kSide, kLength = (kTurns + 1) * kSquare;
  _Float16 *a = zeroed<_Float16>(kLength), *b = zeroed<_Float16>(kLength);
  float* out = zeroed<float>(kSquare);
  std::mt19937 random(2);
  for (int at = 0; at < kLength; at++) a[at] = int(random() % 31) - 15, b[at] = int(random() % 31) - 15;
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  pipelined_product<<<1, properties.warpSize>>>((uint4*)a, (uint4*)b, out, kTurns);
  CHECK(hipDeviceSynchronize());
  for (int at = 0; at < kSquare; at++) {
    double exact = 0;
    for (int k = 0; k < kTurns * kSide; k++) {
      int start = k / kSide * kSquare + k % kSide;
      exact += value_of(a[start + at / kSide * kSide]) * value_of(b[start + at % kSide * kSide]);
    }
    EXPECT(out[at] == exact);
  }
}

inline void products() {
  product_through_a_pipeline();
  product_within_its_bound<_Float16>(0x1p-24f);
  product_within_its_bound<short>(0x1p-130f);
}
