// Matrix instructions. Each lane loads and stores the elements that AMD's manuals assign to it, and the result must be
// the plain product. Elements are small integers, so every sum is exact. A target without the instruction takes the
// plain loop.
#pragma once
#include "../harness/cases.h"

struct Product {
  const i8* elements;
  f32* result;

  INLINE explicit Product(Thread& t) : elements(t.input<i8>()), result(t.memory<f32>()) {}
  INLINE i32 a(u32 row, u32 k) const { return elements[row * 32 + k]; }
  INLINE i32 second_a(u32 row, u32 k) const { return elements[3072 + row * 32 + k]; }
  INLINE i32 b(u32 k, u32 column) const { return elements[1024 + k * 32 + column]; }
  INLINE i32 c(u32 row, u32 column) const { return elements[2048 + row * 32 + column]; }

  INLINE void by_loops(u32 size, u32 depth) const {
    for (u32 at = threadIdx.x; at < size * size; at += blockDim.x) {
      i32 sum = c(at / size, at % size);
      for (u32 k = 0; k < depth; k++) sum += (2 * a(at / size, k) + second_a(at / size, k)) * b(k, at % size);
      result[at] = sum;
    }
  }

  // The lane holds `Count` consecutive values of k from `first_k`, and the sums of the rows that `row_of` names.
  template <typename Element, int Count, typename Sum, int Sums, typename Row, typename Instruction>
  __device__ void by_instruction(u32 size, u32 first_k, Row row_of, Instruction instruction) const {
    if (threadIdx.x >= wave_size()) return;
    u32 own = threadIdx.x % size;
    vec<Element, Count> left, second_left, right;
    vec<Sum, Sums> sums;
    for (int i = 0; i < Count; i++) left[i] = a(own, first_k + i), right[i] = b(first_k + i, own);
    for (int i = 0; i < Count; i++) second_left[i] = second_a(own, first_k + i);
    for (int i = 0; i < Sums; i++) sums[i] = c(row_of(i), own);
    // As in a real product, one instruction continues another's sums, and factors serve several.
    sums = instruction(second_left, right, instruction(left, right, sums));
    sums += instruction(left, right, vec<Sum, Sums>{});
    for (int i = 0; i < Sums; i++) result[row_of(i) * size + own] = sums[i];
  }
};

#define MATRIX_CASE(name, available, size, depth, Element, count, Sum, sums, first_k, row, instruction)        \
  CASE(name, 1, 64) {                                                                                          \
    Product product(t);                                                                                        \
    [[maybe_unused]] u32 part = threadIdx.x / size;                                                            \
    WHERE(available,                                                                                           \
          (product.by_instruction<Element, count, Sum, sums>(                                                  \
              size, first_k, [=](u32 i) { return row; }, [](auto a, auto b, auto c) { return instruction; })), \
          product.by_loops(size, depth));                                                                      \
  }

MATRIX_CASE(mfma_16x16x4_f32, kCdna >= 1, 16, 4, f32, 1, f32, 4, part, 4 * part + i,
            __builtin_amdgcn_mfma_f32_16x16x4f32(a[0], b[0], c, 0, 0, 0))
MATRIX_CASE(mfma_16x16x16_f16, kCdna >= 1, 16, 16, f16, 4, f32, 4, 4 * part, 4 * part + i,
            __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0))
MATRIX_CASE(mfma_32x32x8_f16, kCdna >= 1, 32, 8, f16, 4, f32, 16, 4 * part, i / 4 * 8 + 4 * part + i % 4,
            __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0))
MATRIX_CASE(mfma_16x16x4_f64, kCdna >= 2, 16, 4, f64, 1, f64, 4, part, 4 * i + part,
            __builtin_amdgcn_mfma_f64_16x16x4f64(a[0], b[0], c, 0, 0, 0))
MATRIX_CASE(mfma_16x16x32_i8, kCdna >= 3, 16, 32, i8, 8, i32, 4, 8 * part, 4 * part + i,
            __builtin_amdgcn_mfma_i32_16x16x32_i8(as<long>(a), as<long>(b), c, 0, 0, 0))

#ifdef WAVE64
MATRIX_CASE(wmma_gfx11_f16, kGeneration == 11, 16, 16, f16, 16, f32, 4, 0, 4 * i + part,
            __builtin_amdgcn_wmma_f32_16x16x16_f16_w64(a, b, c))
#else
MATRIX_CASE(wmma_gfx11_f16, kGeneration == 11, 16, 16, f16, 16, f32, 8, 0, 2 * i + part,
            __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c))
MATRIX_CASE(wmma_gfx11_i8, kGeneration == 11, 16, 16, i8, 16, i32, 8, 0, 2 * i + part,
            __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, (as<vec<i32, 4> >(a)), true, (as<vec<i32, 4> >(b)), c,
                                                       false))
MATRIX_CASE(wmma_gfx12_f16, kGeneration == 12, 16, 16, f16, 8, f32, 8, 8 * part, 8 * part + i,
            __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c))
#endif

// The same by multiply-adds, with 4 x 4 sums in each thread. One buffer is refilled while the other is in use.
CASE(product_in_registers, 2, dim3(16, 8)) {
  SHARED f32 left[2][8][32], right[2][8][64];
  auto fill = [&](u32 turn) {
    const i8* elements = t.input<i8>() + 1000 * (4 * t.group + turn);
    for (u32 at = t.local; at < 256; at += 128) left[turn % 2][at / 32][at % 32] = elements[at];
    for (u32 at = t.local; at < 512; at += 128) right[turn % 2][at / 64][at % 64] = elements[256 + at];
  };
  f32 sums[4][4] = {};
  fill(0);
  for (u32 turn = 0; turn < gridDim.x + 1; turn++) {
    __syncthreads();
#pragma unroll
    for (u32 step = 0; step < 128; step++) {
      u32 k = step / 16, i = step / 4 % 4, j = step % 4;
      sums[i][j] = __builtin_fmaf(left[turn % 2][k][threadIdx.y + 8 * i], right[turn % 2][k][threadIdx.x + 16 * j], sums[i][j]);
    }
    fill(turn + 1);
  }
  for (u32 at = 0; at < 16; at++) PUT(sums[at / 4][at % 4]);
}
