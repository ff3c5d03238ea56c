// Shared memory and barriers.
#pragma once
#include "../harness/cases.h"

template <typename T> INLINE void shared_patterns(Thread& t) {
  SHARED T tile[400];
  u32 i = t.local;
  T* out = t.memory<T>() + t.id;
  tile[i] = t.input<T>()[t.id];
  tile[100 + 2 * i] = t.input<T>()[t.id + 300];
  tile[101 + 2 * i] = t.input<T>()[t.id + 600];
  tile[300 + i * 7 % 100] = t.input<T>()[t.id + 900];
  __syncthreads();
  out[0] = tile[399 - i];
  out[200] = tile[t.random() % 400];
  out[400] = tile[blockIdx.x + 150];
  out[600] = tile[3 * i + 1];
  out[800] = tile[i + 64];
  if (i >= 9) out[1000] = tile[i - 9];
}
CASE(shared_elements_of_1, 2, 100) { shared_patterns<u8>(t); }
CASE(shared_elements_of_2, 2, 100) { shared_patterns<u16>(t); }
CASE(shared_elements_of_4, 2, 100) { shared_patterns<u32>(t); }
CASE(shared_elements_of_8, 2, 100) { shared_patterns<u64>(t); }
CASE(shared_elements_of_16, 2, 100) { shared_patterns<vec<u32, 4>>(t); }

CASE(shared_parts_of_words, 2, 96) {
  SHARED u32 words[3 * 96];
  for (u32 i = 0; i < 3; i++) words[3 * t.local + i] = t.random(i);
  __syncthreads();
  u32 other = 95 - t.local;
  PUT(i32(((i8*)words)[5 * other])), PUT(i32(((i16*)words)[other]));
  PUT(as<u32>(vec<u16, 2>{((u16*)words)[other + 100], ((u16*)words)[3 * other]}));
  PUT(words[3 * other] + words[3 * other + 1] * words[3 * other + 2]);
}

CASE(tree_reduction, 5, 256) {
  SHARED u32 partial[256];
  partial[t.local] = t.random();
  for (u32 half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (t.local < half) partial[t.local] += partial[t.local + half];
  }
  if (t.local == 0) PUT(partial[0]);
}

CASE(scan_in_dynamic_memory, 3, 201, 2 * 201 * sizeof(u32)) {
  SHARED u8 before_the_dynamic_part[3];
  if (t.local < 3) before_the_dynamic_part[t.local] = t.local + 40;
  u32 *from = dynamic_shared<u32>(), *to = from + blockDim.x;
  from[t.local] = t.random();
  for (u32 step = 1; step < blockDim.x; step *= 2) {
    __syncthreads();
    to[t.local] = from[t.local] + (t.local >= step ? from[t.local - step] : 0);
    u32* filled = to;
    to = from, from = filled;
  }
  PUT(from[t.local]), PUT(before_the_dynamic_part[t.local % 3]);
}

CASE(all_64_kib, 3, 1024, 1 << 16) {
  u32* words = dynamic_shared<u32>();
  for (u32 i = t.local; i < 1 << 14; i += blockDim.x) words[i] = i * (blockIdx.x + 3);
  __syncthreads();
  PUT(words[(1 << 14) - 1 - t.local]), PUT(words[t.random() % (1 << 14)]);
}

CASE(transpose_with_padding, dim3(2, 2), dim3(13, 13)) {
  SHARED u32 tile[13][14];
  tile[threadIdx.y][threadIdx.x] = t.random();
  __syncthreads();
  PUT(tile[threadIdx.x][threadIdx.y]);
}

CASE(tiled_product, dim3(2, 2), dim3(16, 16)) {
  SHARED f32 left[16][16], right[16][16];
  u32 x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  f32 sum = 0;
  for (u32 k = 0; k < 24 * gridDim.x; k += 16) {
    left[y][x] = t.input<i8>()[row * 48 + k + x];
    right[y][x] = t.input<i8>()[5000 + (k + y) * 32 + column];
    __syncthreads();
    for (u32 j = 0; j < 16; j++) sum = __builtin_fmaf(left[y][j], right[j][x], sum);
    __syncthreads();
  }
  PUT(sum);
}

CASE(bitonic_sort, 2, 128) {
  SHARED u32 keys[128];
  keys[t.local] = t.random();
  for (u32 size = 2; size <= blockDim.x; size *= 2) {
    for (u32 step = size / 2; step; step /= 2) {
      __syncthreads();
      u32 partner = t.local ^ step;
      if (partner < t.local) continue;
      u32 own = keys[t.local], other = keys[partner];
      if ((own > other) == !(t.local & size)) keys[t.local] = other, keys[partner] = own;
    }
  }
  __syncthreads();
  PUT(keys[t.local]);
}

// Per-lane, uniform and consecutive values, a lane mask and a private array must all survive each suspension.
CASE(values_live_across_barriers, 3, 150) {
  SHARED u32 mail[150];
  u32 lanes = t.random(), uniform = t.input<u32>()[blockIdx.x], index = t.id, own[50];
  f64 wide = lanes;
  bool flag = lanes & 4;
  for (u32 i = 0; i < 50; i++) own[i] = lanes + i;
  for (u32 turn = 0; turn < gridDim.x + 2; turn++) {
    mail[t.local] = lanes;
    __syncthreads();
    u32 received = mail[(t.local + 67) % 150];
    __syncthreads();
    if (flag) lanes += received + t.input<u32>()[index];
    flag ^= received & 1;
    own[received % 50] ^= uniform;
    uniform = uniform * 3 + turn, index += t.count, wide = wide / 2 + received;
  }
  PUT(lanes), PUT(uniform), PUT(wide), PUT(flag), PUT(own[lanes % 50]);
}

CALLED u32 pass_along(u32* mail, u32 value, u32 distance) {
  mail[threadIdx.x] = value;
  __syncthreads();
  value += mail[(threadIdx.x + distance) % blockDim.x];
  __syncthreads();
  return value;
}
CALLED u32 pass_repeatedly(u32 value, u32 depth) {
  SHARED u32 mail[130];
  return depth ? pass_along(mail, pass_repeatedly(value, depth - 1), 31 * depth) ^ value : value;
}
CASE(barriers_in_called_functions, 3, 130) {
  PUT(pass_repeatedly(t.random(), 1));
  PUT(pass_repeatedly(t.random(1), blockIdx.x + 1));
}

CASE(ended_waves_leave_the_barrier, 2, 256) {
  SHARED u32 mail[256];
  if (t.local < 64) return;
  mail[t.local] = t.random();
  __syncthreads();
  u32 value = mail[319 - t.local];
  if (t.local >= 192) return;
  __syncthreads();
  mail[t.local] = value + 1;
  __syncthreads();
  PUT(mail[255 - t.local]);
}

// Each wave has its last work at another barrier, some of them after barriers at which it had none.
CASE(waves_that_idle_and_return, 2, 256) {
  SHARED u32 words[256];
  words[t.local] = t.random();
  __syncthreads();
  if (t.local < 64) words[t.local] += words[t.local + 192];
  __syncthreads();
  if (t.local < 5) words[t.local] ^= words[t.local + 59];
  __syncthreads();
  if (t.local >= 128 && t.local < 160) words[t.local] += words[t.local - 128];
  __syncthreads();
  if (t.local == 70) t.memory<u32>()[t.group] = words[130] + words[159];
  __syncthreads();
}

CASE(barrier_orders_global_memory, 3, 200) {
  volatile u32* words = t.memory<u32>() + 200 * blockIdx.x;
  words[t.local] = t.id;
  __syncthreads();
  PUT(u32(words[199 - t.local]));
}

// At -O0 clang keeps the device library's paths for other targets, and cannot compile them.
#ifndef UNOPTIMISED
CASE(voting_barriers, 3, 150) {
  PUT(__syncthreads_count(t.random() % 3 == 0));
  PUT(__syncthreads_or(t.id == 299) != 0);
  PUT(__syncthreads_and(t.id != 140) != 0);
}

CASE(loop_until_all_agree, 2, 150) {
  u32 value = t.random() % 5000, turns = 0;
  for (; __syncthreads_or(value > 1); turns++) value /= 2;
  PUT(turns);
}
#endif
