// Indices that are regular in most waves but not in all, which the CPU runs in two versions.
// Each block takes its own start and bound from the tables, so that some waves pass each test and some fail it.
#pragma once
#include "../harness/cases.h"

INLINE u32 start_of_block() {
  const u32 starts[] = {0, 5, 1000, 0xffffffc3, 0xffff0000, 0x7fffffb0, 0x40000000, 65500, 12345678, 0x80000000, 4040};
  return starts[blockIdx.x % 11];
}

INLINE u32 bound_of_block() {
  const u32 bounds[] = {1, 3, 32, 64, 100, 1023, 1056, 4096, 65537, 12345700, 0x7fffffff, 0x80000001, 0xffffff00};
  return bounds[blockIdx.x / 11];
}

// The load comes before any store, as in an elementwise kernel.
#define USUAL_INDEX(name, T, ...)                                       \
  CASE(usual_##name, 11 * 13, 128) {                                    \
    T i = T(i32(start_of_block() + threadIdx.x)), n = bound_of_block(); \
    T index = (__VA_ARGS__);                                            \
    PUT(t.input<u32>()[index & 0x3fff]);                                \
    PUT(index);                                                         \
  }

USUAL_INDEX(clamp, i32, i < 0 ? 0 : i < n ? i : n)
USUAL_INDEX(constant_clamp, i32, i < 2 ? 2 : i > 1060 ? 1060 : i)
USUAL_INDEX(unsigned_limit, u32, i < n ? i : n)
USUAL_INDEX(wrap_around, u32, i == n ? 7 : i >= n ? i - n : i)
USUAL_INDEX(mirror, i32, i < 0 ? ~i : i)
USUAL_INDEX(unsigned_division, u32, i / n * 200 + i % n)
USUAL_INDEX(signed_division, i32, u32(i / n) * 200 + u32(i % n))
USUAL_INDEX(wide_division, i64, i / n * 200 + i % n)
USUAL_INDEX(unsigned_wide_division, u64, i / n * 200 + i % n)
USUAL_INDEX(constant_division, u32, i / 1000 * 3 + i % 1000)
USUAL_INDEX(signed_constant_division, i32, i / 112 * 3 + i % 112)
USUAL_INDEX(division_by_a_product, u32, i + ((u32(u64(i) * n >> 32) + i) >> (n % 11 + 4)))
USUAL_INDEX(shift, i32, u32(i) + u32(i >> n % 16))
USUAL_INDEX(low_bits, u32, i & n)
USUAL_INDEX(high_bits, u32, (i & 0xff00) + threadIdx.x)

// Later turns of the loop may fail the tests that earlier ones passed, after those have stored.
CASE(usual_turns_of_a_loop, 3, 128) {
  i64 width = 97 + 31 * gridDim.x, size = 1000 * gridDim.x;
  for (i64 i = t.id; i < size; i += t.count) t.memory<u32>()[i] += t.input<u32>()[i / width * 300 + i % width];
}

CASE(usual_tile_of_an_image, dim3(5, 3), dim3(16, 8)) {
  i32 width = 15 * gridDim.x, height = 7 * gridDim.y, column = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
  auto clamp = [](i32 at, i32 size) { return at < 0 ? 0 : at < size ? at : size - 1; };
  u32 sum = 0;
  for (i32 step = -1; step <= 1; step++) sum += t.input<u32>()[clamp(row + step, height) * width + clamp(column - step, width)];
  PUT(sum);
}
