// What a launch tells a kernel: coordinates, sizes, and explicit and hidden arguments.
#pragma once
#include <cfenv>

#include "../harness/cases.h"

INLINE void coordinates(Thread& t) {
  PUT(u32(threadIdx.x)), PUT(u32(threadIdx.y)), PUT(u32(threadIdx.z));
  PUT(u32(blockIdx.x)), PUT(u32(blockIdx.y)), PUT(u32(blockIdx.z));
  PUT(u32(blockDim.x)), PUT(u32(blockDim.y)), PUT(u32(blockDim.z));
  PUT(u32(gridDim.x)), PUT(u32(gridDim.y)), PUT(u32(gridDim.z));
  PUT(u32(__lane_id())), PUT(wave_size());
}
CASE(one_thread, 1, 1) { coordinates(t); }
CASE(partial_waves, 3, 97) { coordinates(t); }
CASE(three_dimensions, dim3(3, 2, 4), dim3(5, 3, 7)) { coordinates(t); }
CASE(largest_block, 2, dim3(16, 8, 8)) { coordinates(t); }
CASE(many_blocks, dim3(3, 1100, 2), 2) { PUT(blockIdx.y * 8 + blockIdx.z * 4 + blockIdx.x); }

CASE(dispatch_packet, dim3(3, 2), dim3(10, 7)) {
  PUT(NATIVE(u32(((const u16*)__builtin_amdgcn_dispatch_ptr())[3]), u32(blockDim.y)));
  PUT(NATIVE(u32(__builtin_amdgcn_grid_size_x()), u32(gridDim.x * blockDim.x)));
}

struct Mixed {
  u8 tag;
  f64 weight;
  i16 parts[3];
  u64* out;
  f16 half;
};

__global__ void mixed_arguments(i8 a, Mixed mixed, u16 b, f32 c, bool d, vec<u32, 4> e, u64 f, u8 g) {
  u64 values[] = {
      u64(a), mixed.tag, bits_of(mixed.weight), u64(mixed.parts[2]), bits_of(mixed.half), b, bits_of(c), d, e.w, f, g};
  for (u32 i = 0; i < 11; i++) mixed.out[i] = values[i];
  mixed.out[11] = blockDim.x + 100 * gridDim.y;
}

SCENARIO(arguments_of_every_alignment) {
  DeviceArray<u64> out(12);
  mixed_arguments<<<dim3(1, 1), 1>>>(-3, {200, -0.1, {1, 2, -30000}, out.data, 1.5}, 65535, 2.5f, true, {1, 2, 3, 4},
                                     1ull << 63, 9);
  u64 want[] = {u64(-3), 200, bits_of(-0.1), u64(-30000), 0x3e00, 65535, bits_of(2.5f), 1, 4, 1ull << 63, 9, 101};
  std::vector<u64> got = out.read();
  for (u32 i = 0; i < 12; i++) EXPECT_EQ(got[i], want[i]);
}

struct Table {
  u32 words[900];
};

__global__ void index_an_argument(Table table, u32* out) {
  out[blockIdx.x * 100 + threadIdx.x] = table.words[threadIdx.x * 9] + table.words[899 - blockIdx.x];
}

// Each launch copies its arguments: the next one changes them before the first need have run.
SCENARIO(large_argument) {
  DeviceArray<u32> out(3 * 200);
  Table table;
  for (u32 launch = 0; launch < 3; launch++) {
    for (u32 i = 0; i < 900; i++) table.words[i] = i * i + launch;
    index_an_argument<<<2, 100>>>(table, out.data + 200 * launch);
  }
  std::vector<u32> got = out.read();
  for (u32 i = 0; i < 600; i++) {
    u32 own = i % 100 * 9, common = 899 - i / 100 % 2;
    EXPECT_EQ(got[i], own * own + common * common + i / 200 * 2);
  }
}

CASE(constant_table, 2, 70) {
  static constexpr u16 primes[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67};
  PUT(primes[t.random() % 19]);
  PUT(primes[blockIdx.x + 4]);
  PUT("the quick brown fox"[t.id % 20]);
}

// The CPU works out at translation what depends only on a thread's place in its block.
CASE(floats_from_the_threads_place, 2, 128) {
  f32 x = f32(t.local % 32) - 7.5f;
  f64 y = f64(t.local % 32 * 2654435761u);
  PUT(x / 3), PUT(__builtin_fmaf(x, 0.1f, 1e-3f)), PUT(__builtin_sqrtf(x * x + 1)), PUT(__builtin_rintf(x)), PUT(x * 1e-42f);
  PUT(y / 7), PUT(f32(y / 7)), PUT(__builtin_fma(y, 0.1, x)), PUT(i32(x * 3)), PUT(u32(y / 3)), PUT(__builtin_floor(y / 9));
  PUT(f32(t.local % 32 * 2654435761u)), PUT(x < 0.5f), PUT(0.f / (x - 0.5f));
}

__global__ void thirds(f32* out) { out[threadIdx.x] = f32(threadIdx.x) / 3; }

SCENARIO(the_hosts_rounding_mode_reaches_no_kernel) {
  DeviceArray<f32> out(32);
  hipStream_t stream;
  std::fesetround(FE_DOWNWARD);
  CHECK(hipStreamCreate(&stream));
  thirds<<<1, 32, 0, stream>>>(out.data);
  std::vector<f32> got = out.read();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(got[1], 0x1.555556p-2f);
  EXPECT_EQ(got[5], 0x1.aaaaaap+0f);
  CHECK(hipStreamDestroy(stream));
}
