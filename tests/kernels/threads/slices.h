// Code that the CPU runs a few lanes at a time, and loads that it makes later than the kernel does.
#include "../harness/cases.h"

// Unrolled, with a break in each step.
CASE(escape_time, 3, 100) {
  f32 re = t.random() % 1000 * 0.0025f - 2, im = t.random(1) % 1000 * 0.001f, a = 0, b = 0;
  u32 steps = 0;
  for (; steps < 64 && a * a + b * b < 4; steps++) {
    f32 real = a * a - b * b + re;
    b = 2 * a * b + im, a = real;
  }
  PUT(steps);
}

// Whole slices of the wave stay out of the loop, and the lanes that leave early keep their values.
CASE(slices_that_skip_a_loop, 2, 128) {
  u32 a = t.random(), b = t.random(1), c = t.id;
  bool odd = false;
  if (t.local % 64 > 40)
    for (u32 left = a % 23; left--;) {
      a = a * b + c, b ^= a >> 7, c += a * b, odd ^= c & 1;
      if (c % 11 == 0) break;
      a ^= c << 3, b += a * a;
    }
  PUT(a), PUT(b), PUT(c), PUT(odd);
}

CASE(sparse_rows, 3, 100) {
  const u8* ends = t.input<u8>() + 2 * t.id;
  u32 sum = 0;
  // Past its end a row would read far outside the input.
  for (u32 at = ends[0]; at < ends[1]; at++) sum += t.input<u32>()[t.input<u8>()[at] + (at >= ends[1]) * (1 << 30)] * at;
  PUT(sum);
}

// The values trade places on every turn, so none can be updated where it is.
CASE(sums_that_rotate, 2, 96) {
  u32 sums[8];
  for (u32 k = 0; k < 8; k++) sums[k] = t.random(k);
#pragma nounroll
  for (u32 turn = t.input<u8>()[0] % 8 + 3; turn--;) {
    u32 mixed[8];
    for (u32 k = 0; k < 8; k++) mixed[k] = ((sums[k] * sums[k] + turn) ^ sums[k] >> 3) * 5 + (sums[k] << 9 ^ turn) * 7;
    for (u32 k = 0; k < 8; k++) sums[k] = k % 2 ? sums[(k + 2) % 8] : mixed[k] + mixed[k + 1];
  }
  for (u32 sum : sums) PUT(sum);
}

INLINE u32 window_sum(const u32* corner, u32 stride) {
  u32 sum = 0;
  for (u32 row = 0; row < 5; row++)
    for (u32 column = 0; column < 5; column++) sum = sum * 31 + corner[row * stride + column];
  return sum;
}

CASE(stencil_with_an_edge, 3, dim3(16, 8)) {
  u32 stride = t.input<u8>()[0] % 8 + 60, column = blockIdx.x * 16 + threadIdx.x;
  if (column < 41) PUT(window_sum(t.input<u32>() + threadIdx.y * stride + column, stride));
}

CASE(words_overwritten_between_load_and_use, 2, 64) {
  u32 *column = t.memory<u32>() + t.id, old[20], sum = 0;
  for (u32 k = 0; k < 20; k++) old[k] = column[k * 128];
  for (u32 k = 0; k < 20; k++) column[k * 128] = k;
  for (u32 word : old) sum = sum * 31 + word;
  PUT(sum);
}
