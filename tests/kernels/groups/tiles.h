// Matrix products whose factors pass through swizzled tiles of shared memory, as in real kernels. Each of four waves
// has a 16 x 16 block of the sums. Elements are small integers, so every sum is exact.
#pragma once
#include "../harness/cases.h"

enum class Use { kEveryWave, kFirstWave, kAfterOverwriting, kNegatedEachTurn, kUnswizzled };

// A lane reads `Count` consecutive elements for each instruction, in runs of at most 16 bytes.
template <typename Element, int Count, typename Sum, int Sums> struct Tiles {
  static constexpr u32 kDepth = 64, kRun = Count * sizeof(Element) < 16 ? Count : 16 / sizeof(Element);
  using Run = vec<Element, kRun>;
  using Factor = vec<Element, Count>;
  Thread& t;

  INLINE i32 element(u32 turn, u32 row, u32 k) const {
    u32 at = (turn * 64 + row) * kDepth + k;
    return __is_same(Element, u8) ? t.input<u8>()[at] : t.input<i8>()[at];
  }
  INLINE void store(u32 wave, u32 row, u32 column, Sum sum) const { t.memory<Sum>()[wave * 256 + row * 16 + column] = sum; }
  static INLINE u32 place(Use use, u32 row, u32 k) {
    if (use == Use::kUnswizzled) return k / kRun * 64 + row;
    return row * kDepth / kRun + (k / kRun ^ row / 8) % (kDepth / kRun);
  }

  INLINE void by_loops(Use use) const {
    for (u32 at = threadIdx.x; at < (use == Use::kFirstWave ? 256 : 1024); at += blockDim.x) {
      u32 wave = at / 256, row = at / 16 % 16, column = at % 16;
      i32 sum = 0;
      for (u32 turn = 0; turn <= gridDim.x; turn++) {
        if (use == Use::kNegatedEachTurn) sum = 1 - sum;
        for (u32 k = 0; k < kDepth; k++) sum += element(turn, wave / 2 * 16 + row, k) * element(turn, 32 + wave % 2 * 16 + column, k);
      }
      store(wave, row, column, sum);
    }
  }

  // An instruction takes `depth` steps, of which the lane holds those from `first_k`.
  template <typename Row, typename Instruction>
  __device__ void by_instruction(Use use, u32 depth, u32 first_k, Row row_of, Instruction instruction) const {
    __shared__ Run tile[64 * kDepth / kRun];
    u32 wave = __builtin_amdgcn_readfirstlane(threadIdx.x / wave_size()), own = threadIdx.x % 16;
    auto read = [&](u32 row, u32 k) {
      Factor factor;
      for (u32 i = 0; i < Count; i++) factor[i] = Run(tile[place(use, row, k + i / kRun * kRun)])[i % kRun];
      return factor;
    };
    vec<Sum, Sums> sums = {};
    for (u32 turn = 0; turn <= gridDim.x; turn++) {
      for (u32 at = threadIdx.x; at < 64 * kDepth; at += blockDim.x)
        ((Element*)&tile[place(use, at / kDepth, at % kDepth)])[at % kRun] = element(turn, at / kDepth, at % kDepth);
      if (use == Use::kNegatedEachTurn) sums = 1 - sums;
      __syncthreads();
#pragma unroll
      for (u32 k = first_k; k < first_k + kDepth; k += depth) {
        Factor left = read(wave / 2 * 16 + own, k), right = read(32 + wave % 2 * 16 + own, k);
        if (use == Use::kAfterOverwriting && k + depth >= first_k + kDepth) {
          __syncthreads();
          for (u32 at = 0; at < 4; at++) tile[4 * threadIdx.x + at] = Run{};
        }
        sums = instruction(left, right, sums);
      }
      __syncthreads();
    }
    if (use != Use::kFirstWave || wave == 0)
      for (u32 i = 0; i < Sums; i++) store(wave, row_of(i), own, sums[i]);
  }
};

#define TILES_CASE(name, use, available, lanes, depth, Element, count, Sum, sums, first_k, row, instruction)         \
  CASE(name, 1, 4 * lanes) {                                                                                         \
    Tiles<Element, count, Sum, sums> tiles = {t};                                                                    \
    [[maybe_unused]] u32 part = threadIdx.x % lanes / 16;                                                            \
    WHERE(available,                                                                                                 \
          (tiles.by_instruction(                                                                                     \
              Use::use, depth, first_k, [=](u32 i) { return row; }, [](auto a, auto b, auto c) { return instruction; })), \
          tiles.by_loops(Use::use));                                                                              \
  }

#define MFMA_TILES(name, use)                                                       \
  TILES_CASE(name, use, kCdna >= 1, 64, 16, f16, 4, f32, 4, 4 * part, 4 * part + i, \
             __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0))

MFMA_TILES(tiles_mfma_f16, kEveryWave)
MFMA_TILES(tiles_mfma_f16_stored_by_one_wave, kFirstWave)
MFMA_TILES(tiles_mfma_f16_overwritten, kAfterOverwriting)
MFMA_TILES(tiles_mfma_f16_negated, kNegatedEachTurn)
TILES_CASE(tiles_mfma_f32, kUnswizzled, kCdna >= 1, 64, 4, f32, 1, f32, 4, part, 4 * part + i,
           __builtin_amdgcn_mfma_f32_16x16x4f32(a[0], b[0], c, 0, 0, 0))
TILES_CASE(tiles_mfma_i8, kEveryWave, kCdna >= 3, 64, 32, i8, 8, i32, 4, 8 * part, 4 * part + i,
           __builtin_amdgcn_mfma_i32_16x16x32_i8(as<long>(a), as<long>(b), c, 0, 0, 0))

#ifndef WAVE64
TILES_CASE(tiles_wmma_f16, kEveryWave, kGeneration == 11, 32, 16, f16, 16, f32, 8, 0, 2 * i + part,
           __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c))
TILES_CASE(tiles_wmma_f16_negated, kNegatedEachTurn, kGeneration == 11, 32, 16, f16, 16, f32, 8, 0, 2 * i + part,
           __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c))
TILES_CASE(tiles_wmma_bf16, kEveryWave, kGeneration == 11, 32, 16, __bf16, 16, f32, 8, 0, 2 * i + part,
           __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32((as<vec<i16, 16> >(a)), (as<vec<i16, 16> >(b)), c))
TILES_CASE(tiles_wmma_u8_clamped, kEveryWave, kGeneration == 11, 32, 16, u8, 16, i32, 8, 0, 2 * i + part,
           c + __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(false, (as<vec<i32, 4> >(a)), false, (as<vec<i32, 4> >(b)),
                                                          (vec<i32, 8>{}), true))
#endif
