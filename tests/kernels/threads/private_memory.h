// Private arrays, indexed registers, spills, and flat pointers into every kind of memory.
#pragma once
#include "../harness/cases.h"

// Small arrays live in indexed registers, large ones in scratch memory.
template <typename T, int N> INLINE void private_array(Thread& t, u32 read, u32 write) {
  T values[N];
  for (int i = 0; i < N; i++) values[i] = T(t.random() * (i + 1) >> 3);
  for (u32 turn = 0; turn < 3; turn++) values[(write + turn * 5) % N] += values[(read + turn) % N];
  PUT(values[read % N]), PUT(values[write % N]), PUT(values[N - 1]);
}
INLINE u32 uniform_random(Thread& t, u32 stream) { return t.input<u32>()[blockIdx.x * 4 + stream] >> 8; }
#define ARRAY_CASES(T, N)                                                                         \
  CASE(array_of_##N##_##T, 3, 70) { private_array<T, N>(t, t.random(1) >> 8, t.random(2) >> 8); } \
  CASE(array_of_##N##_##T##_uniform, 9, 70) { private_array<T, N>(t, uniform_random(t, 0), uniform_random(t, 1)); }
ARRAY_CASES(u32, 16)
ARRAY_CASES(u64, 8)
ARRAY_CASES(u32, 100)
ARRAY_CASES(u8, 77)
ARRAY_CASES(i16, 90)

CASE(indexed_vector, 8, 70) {
  vec<u32, 32> values;
  __builtin_memcpy(&values, t.input<u32>() + 32 * t.id, sizeof values);
  if (t.id % 3) values[uniform_random(t, 0) % 32] = t.id;
  PUT(u32(values[uniform_random(t, 1) % 32]));
  __builtin_memcpy(t.memory<u32>() + 32 * t.id, &values, sizeof values);
}

CASE(insertion_sort, 2, 70) {
  u32 values[40], count = t.random() % 40 + 1;
  for (u32 i = 0; i < count; i++) {
    u32 value = t.random(i + 1), at = i;
    for (; at && values[at - 1] > value; at--) values[at] = values[at - 1];
    values[at] = value;
  }
  for (u32 i = 0; i < count; i++) t.memory<u32>()[t.id * 40 + i] = values[i];
}

// More live values than a block of 1024 threads has registers for, on the vector side and on the scalar side.
template <int N> INLINE void many_live_values(Thread& t, u32 first) {
  u32 values[N];
#pragma unroll
  for (int i = 0; i < N; i++) values[i] = t.input<u32>()[first + i];
#pragma nounroll
  for (u32 turn = 0; turn < gridDim.x; turn++) {
#pragma unroll
    for (int i = 0; i < N; i++) values[i] += values[(i + 37) % N];
  }
  u32 sum = 0;
#pragma unroll
  for (int i = 0; i < N; i++) sum ^= values[i];
  PUT(sum);
}
CASE(vector_spills, 2, 70) { many_live_values<200>(t, t.id * 200); }
CASE(scalar_spills, 2, 70) { many_live_values<120>(t, blockIdx.x * 120); }

template <typename T> CALLED T swap_through(T* pointer, T value) {
  T old = pointer[1];
  pointer[0] = value;
  return old;
}

template <typename T> INLINE void flat_pointers(Thread& t, u32 space) {
  SHARED T shared[2 * 96];
  T own[2] = {t.input<T>()[t.id], t.input<T>()[t.id + 500]};
  T* tile = shared + 2 * t.local;
  tile[0] = own[1], tile[1] = own[0];
  T* pointer = space == 0 ? own : space == 1 ? tile : t.memory<T>() + 2 * t.id;
  T* report = t.memory<T>() + 1000 + 3 * t.id;
  report[0] = swap_through(pointer, t.input<T>()[t.id + 1000]);
  report[1] = own[0], report[2] = tile[0];
}
CASE(flat_one_space_per_block, 3, 96) { flat_pointers<u32>(t, blockIdx.x); }
CASE(flat_mixed_u8, 2, 96) { flat_pointers<u8>(t, t.random() % 3); }
CASE(flat_mixed_u32, 2, 96) { flat_pointers<u32>(t, t.random() % 3); }
CASE(flat_mixed_16_bytes, 2, 96) { flat_pointers<vec<u32, 4>>(t, t.random() % 3); }

CALLED u32 space_of(const u32* pointer, u32 truth) {
  return NATIVE(__builtin_amdgcn_is_private(pointer) ? 0u : __builtin_amdgcn_is_shared(pointer) ? 1u : 2u, truth);
}
CASE(flat_space_queries, 1, 70) {
  SHARED u32 shared[70];
  u32 own = 0, space = t.random() % 3;
  PUT(space_of(space == 0 ? &own : space == 1 ? shared + t.local : t.memory<u32>(), space));
}

#ifdef __HIP_DEVICE_COMPILE__
#define IN_PRIVATE __attribute__((address_space(5)))
#else
#define IN_PRIVATE
#endif

// Words at fixed places, as spills are. Some are written again by only some lanes, in only some turns, or by an index.
CASE(private_words_at_fixed_places, 2, 70) {
  u64 storage[4];
  auto words = (volatile IN_PRIVATE u32*)storage;
  auto wide = (volatile IN_PRIVATE u64*)&storage[3];
  *wide = u64(t.random(1)) << 13;
  for (u32 at = 0; at < 6; at++) words[at] = t.id * (at + 1);
  if (t.random() % 3 == 0) words[1] = 7;
  for (u32 turn = 0; turn < gridDim.x + 2; turn++) {
    PUT(t.input<u32>()[words[0]] + words[1] + words[2] + words[3] + *wide);
    if (turn == gridDim.x) words[2] = t.random(2);
    ((volatile IN_PRIVATE u8*)&words[3])[1] = turn;
  }
  words[4] = 1, words[5] = 2;
  words[4 + t.random(3) % 2] = 3;
  PUT(10 * words[4] + words[5]);
}
