// Patterns of global addresses across a wave. A translator proves or tests such shapes, and these sit at their borders.
#pragma once
#include <sys/mman.h>

#include "../harness/cases.h"

template <int N> struct Bytes {
  u8 bytes[N];
};
struct Triple {
  u32 x, y, z;
};

template <typename T> INLINE void element_patterns(Thread& t) {
  const T* in = t.input<T>();
  T* out = t.memory<T>();
  out[t.id] = in[t.id + 1];
  out[1000 + t.id] = in[3 * t.id];
  out[2000 + 2 * t.id] = in[t.count - 1 - t.id];
  out[3000 + t.id * 7 % t.count] = in[t.random() % 9000];
  out[4000 + t.id] = in[blockIdx.x + 17];
  if (t.random(1) % 3) out[5000 + t.id] = in[t.id];
}
#define ELEMENT_CASE(bytes, ...) \
  CASE(elements_of_##bytes, 3, 100) { element_patterns<__VA_ARGS__>(t); }
ELEMENT_CASE(1, u8)
ELEMENT_CASE(2, u16)
ELEMENT_CASE(3, Bytes<3>)
ELEMENT_CASE(4, u32)
ELEMENT_CASE(8, u64)
ELEMENT_CASE(12, Triple)
ELEMENT_CASE(16, vec<u32, 4>)
ELEMENT_CASE(16_unaligned, Bytes<17>)

CASE(extending_loads, 2, 100) {
  PUT(i32(t.input<i8>()[t.id]));
  PUT(i32(t.input<i16>()[t.id + 300]));
  PUT(i64(t.input<i32>()[t.id + 600]));
  PUT(i32(t.input<i8>()[blockIdx.x + 5]));
  PUT(u32(t.input<u16>()[blockIdx.x + 9]));
  PUT(as<u32>(vec<u16, 2>{t.input<u16>()[t.id + 900], t.input<u16>()[5 * t.id]}));
  PUT(as<u32>(vec<i16, 2>{t.input<i8>()[t.id + 2000], t.input<i8>()[3 * t.id + 1]}));
  t.memory<u16>()[t.id] = t.random() >> 16;
  t.memory<u8>()[1000 + t.id] = t.random() >> 16;
}

CASE(scalar_loads, 5, 40) {
  for (u32 i = 0; i < 16; i++) t.memory<u32>()[16 * t.id + i] = t.input<u32>()[16 * blockIdx.x + i] + t.id;
  PUT(t.input<u64>()[100 - blockIdx.x]);
  PUT((t.input<u32>() + 1000 + blockIdx.x)[-300]);
  PUT(t.input<Triple>()[blockIdx.x + 99].x +
      t.input<Triple>()[blockIdx.x + 99].y * t.input<Triple>()[blockIdx.x + 99].z);
}

CASE(repeating_indices, 3, 128) {
  const u32* in = t.input<u32>();
  u32 i = t.id, x = threadIdx.x;
  PUT(in[i / 2]), PUT(in[i / 3]), PUT(in[i % 16]), PUT(in[i % 48]), PUT(in[x / 32]), PUT(in[x / 64]);
  PUT(in[i ^ 1]), PUT(in[i ^ 33]), PUT(in[i | 4]), PUT(in[i & ~8]), PUT(in[x | 0x100]), PUT(in[x | 0x10]);
  PUT(in[(i + 5) % 128]), PUT(in[(i + 5) & 31]), PUT(in[u8(i + 200)]), PUT((in + 200)[i8(i + 100)]);
  PUT(in[i < 77 ? i : 77]), PUT(in[i * i % 4096]), PUT(in[x * blockIdx.x]), PUT(in[(x + 3) >> 1 << 1]);
  PUT(in[x / 16 * 100 + x % 16]), PUT(in[x % 8 * 64 + x / 8]);
}

// The lanes span just under, exactly and just over one or two vectors' worth of words.
CASE(windows_of_every_width, 140, 64) { PUT(t.input<u32>()[1000 + t.random() % (blockIdx.x + 1)]); }

// Consecutive but for one lane, which a test of the two ends would miss.
CASE(one_stray_lane, 64, 64) {
  u32 index = threadIdx.x == blockIdx.x ? 8000 + t.id : t.id;
  PUT(t.input<u32>()[index]);
  t.memory<u32>()[index] = t.id;
}

CASE(run_time_strides, 9, 70) {
  i32 stride = i32(blockIdx.x) - 4;
  PUT((t.input<u32>() + 1000)[stride * i32(threadIdx.x)]);
  u32 unaligned;
  __builtin_memcpy(&unaligned, t.input<u8>() + threadIdx.x * blockIdx.x + 1, 4);
  PUT(unaligned);
  if (stride) (t.memory<u32>() + 1000 * blockIdx.x + 500)[stride * i32(threadIdx.x)] = t.id;
}

// In each of these the inactive lanes hold addresses that are far from any allocation.
CASE(wrapping_unsigned_index, 2, 128) {
  u32 index = t.id - gridDim.x * 3;
  if (index < 200) t.memory<u32>()[index] = t.input<u32>()[index] + 1;
  u32 offset = 4 * t.id - 20 * gridDim.x;
  if (offset < 700) PUT(*(const u32*)(t.in + offset));
}

CASE(negative_index, 2, 128) {
  i32 index = i32(t.id) - i32(gridDim.x) * 35;
  PUT((t.input<u32>() + 1000)[index]);
  PUT((t.input<u64>() + 1000)[-index]);
  if (index >= 0) t.memory<u32>()[index] = t.input<u32>()[index];
}

CASE(wild_inactive_lanes, 2, 128) {
  u64 index = t.random() % 4 ? t.id : u64(t.random(1)) << 12 | 1 << 20;
  if (index < t.count) t.memory<u32>()[index] = t.input<u32>()[index];
}

// The 32-bit index wraps in the middle of a wave, while the sum with its base stays in the buffer on one side only.
CASE(index_crosses_a_power_of_two, 1, 128) {
  u32 bias = 0x80000000 - 21 * gridDim.x, index = bias + t.id;
  PUT(((const u32*)(u64(t.in) - 4 * u64(bias)))[index]);
  u32 high = t.id - 45 * gridDim.x;
  if (i32(high) < 0) PUT(((const u32*)(u64(t.in) - 4 * u64(0xffffff00)))[high]);
  if (i32(index) < 0) PUT(((const u32*)(u64(t.in) + 4 * u64(0x80000000)))[i32(index)]);
}

CASE(stencil, 3, 100) {
  const u32* in = t.input<u32>();
  u32 sum = in[t.id];
  if (t.id > 0) sum += in[t.id - 1];
  if (t.id + 1 < t.count) sum += in[t.id + 1];
  if (t.id >= 40) sum += in[t.id - 40];
  t.memory<u32>()[t.id] = sum;
}

CASE(grid_stride_loop, 3, 96) {
  for (u32 i = t.id; i < 2001; i += t.count) t.memory<u32>()[i] += t.input<u32>()[i];
  for (i32 i = 1500 - i32(t.id); i >= 0; i -= t.count) t.memory<u16>()[10000 + i] ^= t.input<u16>()[i];
}

CASE(pointer_chase, 2, 70) {
  u32 at = t.id;
  for (u32 hop = 0; hop < t.id % 11; hop++) at = t.input<u16>()[at];
  PUT(at);
}

CASE(stores_that_overlap_earlier_ones, 2, 70) {
  u32* words = t.memory<u32>() + 2 * t.id;
  words[0] = t.id, words[1] = ~t.id;
  ((u8*)words)[t.random() % 8] = 0x5a;
  PUT(words[t.random(1) % 2]);
}

INLINE void image_patterns(Thread& t) {
  u32 x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  u32 z = blockIdx.z * blockDim.z + threadIdx.z;
  u32 width = gridDim.x * blockDim.x - (blockDim.x > 1), height = gridDim.y * blockDim.y, plane = z * width * height;
  if (x >= width) return;
  const u32* in = t.input<u32>();
  PUT(in[x]), PUT(in[y]), PUT(in[z]), PUT(in[x + y]), PUT(in[x * height + y]), PUT(t.input<u8>()[y * 101 + x]);
  t.memory<u32>()[plane + y * width + x] = in[plane + y * (width + 3) + x];
  t.memory<u16>()[60000 + plane + x * height + y] = x + 256 * y;
}

// One kernel under many block shapes, since a translation may be specialised on the shape and must not be reused for
// another.
CASE(image, dim3(2, 3, 2), dim3(16, 16)) { image_patterns(t); }
SCENARIO(image_in_other_block_shapes) {
#ifndef __HIP_DEVICE_COMPILE__
  for (dim3 block : {dim3(1), dim3(32, 4), dim3(64, 2), dim3(8, 8, 2), dim3(7, 9), dim3(33, 3), dim3(48, 4),
                     dim3(1, 70), dim3(3, 5, 7), dim3(1, 1, 64), dim3(1024)})
    host::compare(kernels::image, host::random_bytes, {dim3(2, 3, 2), block}, [](const u8* in, u8* out, u64* results) {
      Thread t(in, out, results);
      image_patterns(t);
    });
#endif
}

template <typename T> __global__ void add_neighbours(T* values, T* sums, u32 count) {
  u32 i = threadIdx.x;
  if (i < count) sums[i] = values[i] + values[count - 1 - i] + values[i / 2];
  if (i - 5 < count) sums[i - 5 + count] = values[i - 5];
}

// A wide load on behalf of inactive lanes would touch the inaccessible pages on either side.
template <typename T> void read_at_page_edges() {
  constexpr size_t page = 1 << 16;
  constexpr u32 count = 11;
  u8* mapping = (u8*)mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(mapping + page, page, PROT_READ | PROT_WRITE);
  CHECK(hipHostRegister(mapping + page, page, hipHostRegisterMapped));
  for (T* values : {(T*)(mapping + page), (T*)(mapping + 2 * page) - count}) {
    for (u32 i = 0; i < count; i++) values[i] = 3 * i;
    void* on_device;
    CHECK(hipHostGetDevicePointer(&on_device, values, 0));
    DeviceArray<T> sums(2 * count);
    add_neighbours<<<1, 64>>>((T*)on_device, sums.data, count);
    std::vector<T> got = sums.read();
    for (u32 i = 0; i < count; i++) {
      EXPECT_EQ(got[i], 3 * (count - 1 + i / 2));
      EXPECT_EQ(got[count + i], 3 * i);
    }
  }
  CHECK(hipHostUnregister(mapping + page));
  munmap(mapping, 3 * page);
}
SCENARIO(edges_of_a_mapping) { read_at_page_edges<u8>(), read_at_page_edges<u32>(), read_at_page_edges<u64>(); }

__global__ void number_words(u32* words) { words[threadIdx.x] += threadIdx.x + 1; }

// The low half of the address overflows between two lanes.
SCENARIO(wave_across_a_4_gib_line) {
  constexpr u64 line = 1ull << 32;
  constexpr size_t page = 1 << 16;
  u8* mapping = (u8*)mmap(nullptr, line + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  u8* start = (u8*)((u64(mapping) + page + line - 1) / line * line) - page;
  mprotect(start, 2 * page, PROT_READ | PROT_WRITE);
  CHECK(hipHostRegister(start, 2 * page, hipHostRegisterMapped));
  u32* words = (u32*)(start + page) - 13;
  void* on_device;
  CHECK(hipHostGetDevicePointer(&on_device, words, 0));
  number_words<<<1, 64>>>((u32*)on_device);
  CHECK(hipDeviceSynchronize());
  for (u32 i = 0; i < 64; i++) EXPECT_EQ(words[i], i + 1);
  CHECK(hipHostUnregister(start));
  munmap(mapping, line + 2 * page);
}

// Its waves take turns at the loop, and those with fewer wait at the barrier for the rest.
CASE(loop_over_a_large_grid_and_then_a_barrier, 64, 128) {
  SHARED u32 sums[128];
  u32 sum = 0;
  for (u32 i = blockIdx.x * 128 + threadIdx.x; i < 300 * gridDim.x + 70; i += gridDim.x * 128) {
    sum = 3 * sum + t.input<u32>()[i];
    t.memory<u16>()[i] = sum;
  }
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x == 0) PUT(sums[0] + 3 * sums[40] + 5 * sums[127]);
}

CASE(wide_indices_less_a_size, 3, 128) {
  u64 index = u64(blockIdx.x) * blockDim.x + threadIdx.x + 1000, size = gridDim.x * 100;
  PUT(t.input<u32>()[index - size] + t.input<u32>()[index - 7 * gridDim.x]);
  PUT(u64(t.random()) - size * t.random(1));
}

CASE(rows_of_four, 2, dim3(4, 32)) {
  u32 at = (blockIdx.x * 32 + threadIdx.y) * 1000 + threadIdx.x;
  t.memory<u32>()[at] = t.random();
  t.memory<u16>()[at + 100] = t.random(1);
  t.memory<u8>()[at + 500] = t.random(2);
}

CASE(pixels_of_three_bytes_are_stored, dim3(2, 2), dim3(16, 8)) {
  u32 x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y, color = t.random();
  u8* pixel = t.memory<u8>() + 3 * (y * 40 + x);
  if (x < 13 * gridDim.x) pixel[0] = color >> 3, pixel[1] = color >> 20, pixel[2] = color >> 11;
  // These leave a gap.
  pixel[4000] = color, pixel[4002] = color >> 9;
}
