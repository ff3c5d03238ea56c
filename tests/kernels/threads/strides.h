// Loads whose lanes lie at known distances, which the CPU reads a few lanes at a time and shuffles.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include "../harness/cases.h"

template <int Words> struct __attribute__((packed)) Record {
  u32 words[Words];
};

template <int Words> INLINE u32 mix_of_record(const u8* at) {
  Record<Words> record = *(const Record<Words>*)at;
  u32 mix = 0;
  for (u32 word : record.words) mix = mix * 31 + word;
  return mix;
}

// Every size of load, from each lane's `offset`.
#define AT_OFFSETS(name, ...)                                                     \
  CASE(offsets_##name, 2, 64) {                                                   \
    u32 lane = threadIdx.x;                                                       \
    const u8* at = t.in + blockIdx.x * 1001 + u32(__VA_ARGS__);                   \
    PUT(at[0] + mix_of_record<1>(at + 20) + mix_of_record<2>(at + 41));           \
    PUT(mix_of_record<3>(at + 60) + mix_of_record<4>(at + 80));                   \
    if (t.random() % 3) PUT(*(const u16*)(at + 100) + mix_of_record<2>(at + 120)); \
  }

AT_OFFSETS(of_pixels, 3 * lane)
AT_OFFSETS(of_pairs, 8 * lane)
AT_OFFSETS(of_structs, 28 * lane)
AT_OFFSETS(of_packed_blocks, lane / 4 * 34 + lane % 4 * 8)
AT_OFFSETS(of_a_reversal, 4 * (63 - lane))
AT_OFFSETS(that_repeat, lane % 3 * 2)
AT_OFFSETS(across_pages, lane % 8 * 5000 + lane / 8 * 4)

// Each wave gathers from one row, whose number it loads.
CASE(offsets_of_a_loaded_row, 3, 128) {
  if (t.random() % 4) PUT(t.input<u32>()[t.input<u8>()[t.id / 64] * 192 + t.id % 64]);
}

// The masks of these tests are worked out by scalar arithmetic.
#define BOUNDS_OF_A_BLOCK(width, height)                                                       \
  CASE(bounds_of_##width##_by_##height, dim3(3, 3), dim3(width, height)) {                     \
    i32 x = blockIdx.x * width + threadIdx.x, y = blockIdx.y * height + threadIdx.y;           \
    for (i32 limit = -1; limit <= i32(gridDim.x) * width; limit += 5) {                        \
      u32 all = (x < limit) | (x <= limit) << 1 | (x > limit) << 2 | (u32(x) < limit) << 3;    \
      all |= (std::max(x, y) < limit) << 4 | (std::min(x, y) > limit) << 5;                    \
      PUT(all | (std::max<u32>(x, y) <= limit) << 6 | (std::min<u32>(x, y) < limit) << 7);     \
    }                                                                                          \
  }

BOUNDS_OF_A_BLOCK(4, 32)
BOUNDS_OF_A_BLOCK(16, 8)
BOUNDS_OF_A_BLOCK(32, 4)

// Rows that end at other lanes in each wave, and lie pages apart.
CASE(offsets_of_short_rows, 2, dim3(10, 10)) {
  u32 at = threadIdx.y * 1500 + blockIdx.x * 10 + threadIdx.x;
  t.memory<u32>()[at] = t.input<u32>()[at] + t.input<u16>()[2 * at + 7] + mix_of_record<3>(t.in + 4 * at + 1);
}

template <int Stride> __global__ void copy_bytes(const u8* first, u32 count, u32* copies) {
  if (threadIdx.x < count) copies[threadIdx.x] = first[Stride * threadIdx.x];
}

// Neither inactive lanes nor the gaps between active ones may be read where that would fault.
SCENARIO(loads_stay_out_of_the_next_page) {
  size_t page = sysconf(_SC_PAGESIZE);
  u8* start = (u8*)mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t at = 0; at < page; at++) start[at] = at * 7;
  mprotect(start + page, page, PROT_NONE);
  u8* mapped;
  u32* copies;
  CHECK(hipHostRegister(start, page, hipHostRegisterMapped));
  CHECK(hipHostGetDevicePointer((void**)&mapped, start, 0));
  CHECK(hipHostMalloc(&copies, 64 * sizeof(u32)));
  auto read_up_to_the_end = [&](auto kernel, u32 stride) {
    for (u32 count : {1, 5, 31, 32, 33, 64}) {
      size_t first = page - 1 - stride * (count - 1);
      kernel<<<1, 64>>>(mapped + first, count, copies);
      CHECK(hipDeviceSynchronize());
      for (u32 lane = 0; lane < count; lane++) EXPECT_EQ(copies[lane], start[first + stride * lane]);
    }
  };
  read_up_to_the_end(copy_bytes<1>, 1);
  read_up_to_the_end(copy_bytes<3>, 3);
  read_up_to_the_end(copy_bytes<20>, 20);
  CHECK(hipHostFree(copies));
  CHECK(hipHostUnregister(start));
  munmap(start, 2 * page);
}
