// Wide accesses through a buffer descriptor, as Triton and Tensile make them. Each word past the buffer's size reads as
// 0, and is not written.
#pragma once
#include "../harness/cases.h"

using Quad = vec<u32, 4>;

// Compilers give the lanes that are masked off this offset.
constexpr u32 kParked = 0x80000000;

struct Buffer {
  const void* start;
  u32 size;

  INLINE bool has(u32 offset, u32 word) const { return u64(offset) + 4 * word + 4 <= size; }
  INLINE u32& at(u32 offset, u32 word) const { return *(u32*)(u64(start) + offset + 4 * word); }

#ifdef __HIP_DEVICE_COMPILE__
  INLINE auto descriptor() const {
    return __builtin_amdgcn_make_buffer_rsrc((void*)start, 0, size, kGeneration == 9 ? 0x20000 : 0x31004000);
  }
  INLINE Quad load(u32 offset) const { return __builtin_amdgcn_raw_buffer_load_b128(descriptor(), offset, 0, 0); }
  INLINE void store(u32 offset, Quad words) const {
    __builtin_amdgcn_raw_buffer_store_b128(words, descriptor(), offset, 0, 0);
  }
#else
  Quad load(u32 offset) const {
    Quad words = {};
    for (u32 word = 0; word < 4; word++)
      if (has(offset, word)) words[word] = at(offset, word);
    return words;
  }
  void store(u32 offset, Quad words) const {
    for (u32 word = 0; word < 4; word++)
      if (has(offset, word)) at(offset, word) = words[word];
  }
#endif
};

INLINE u32 mixed(Quad words) { return words[0] + 3 * words[1] + 5 * words[2] + 7 * words[3]; }

// Some waves are wholly in range, one ends within a lane, and some are wholly outside.
CASE(buffer_ends_within_a_wave, 3, 128) {
  Buffer in = {t.in, 16 * 70 * gridDim.x + 8}, out = {t.out, 16 * 50 * gridDim.x + 4};
  Quad words = in.load(16 * t.id);
  PUT(mixed(words));
  out.store(16 * t.id, words + 1);
}

CASE(buffer_ends_with_a_wave, 3, 128) {
  for (u32 short_by : {0, 4, 16}) PUT(mixed(Buffer{t.in, 16 * 64 * gridDim.x - short_by}.load(16 * t.id)));
}

CASE(buffer_offset_wraps_within_a_wave, 1, 128) {
  PUT(mixed(Buffer{t.in, 4096 * gridDim.x}.load(16 * (t.id - 5 * gridDim.x))));
}

CASE(buffer_with_parked_lanes, 3, 128) {
  Buffer in = {t.in, kParked - 2}, out = {t.out, kParked - 2};
  i32 id = t.id, first = 5 * gridDim.x, end = 70 * gridDim.x;
  PUT(mixed(in.load(id < end ? 16 * id : kParked)));
  PUT(mixed(in.load(id >= first && id < end ? 32 * id : kParked)));
  PUT(mixed(in.load(t.random() % 3 ? 48 * id : kParked)));
  out.store(id < end ? 16 * id : kParked, in.load(id > first ? 16 * id + 64 : kParked));
}

// This constant is in range, so it parks nothing.
CASE(buffer_with_a_constant_offset, 3, 128) {
  PUT(mixed(Buffer{t.in, kParked - 2}.load(t.id < 70 * gridDim.x ? 16 * t.id : 256)));
}

// Each tile is loaded a turn ahead, and passes through shared memory whole and in halves.
CASE(tiles_are_copied_ahead, 2, 128) {
  using Pair = vec<u32, 2>;
  SHARED Quad whole[128];
  SHARED Pair lows[128], highs[128];
  Buffer in = {t.in, 3000 * gridDim.x + 4};
  u32 own = threadIdx.x, swizzled = own ^ own / 32;
  Quad first = in.load(16 * own), second = in.load(own / 4 * 128 + own % 4 * 16);
  for (u32 turn = 1; turn <= gridDim.x + 2; turn++) {
    whole[swizzled] = first;
    lows[own] = Pair{second[0], second[1]}, highs[swizzled] = Pair{second[2], second[3]};
    first = in.load(2048 * turn + 16 * own), second = in.load(1024 * turn + own / 4 * 128 + own % 4 * 16);
    __syncthreads();
    PUT(mixed(whole[127 - own]) + lows[own / 2][own % 2] + 3 * highs[(own + 9) % 128][1 - own % 2]);
    __syncthreads();
  }
}

CASE(quads_are_copied_by_some_lanes, 3, 100) {
  if (t.random() % 5 || t.id < 64) t.memory<Quad>()[2 * t.id] = t.input<Quad>()[t.id];
}
