// Matrix products that are spelt out in multiply-adds. Each of 16 x 8 threads has 4 x 4 sums, and their factors pass
// through tiles of shared memory. The terms round, so their order shows.
#pragma once
#include "../harness/cases.h"

template <typename T> struct RegisterTile {
  static constexpr u32 kDepth = 4;
  struct Buffer {
    T across[kDepth][64], down[kDepth][32];
  };
  struct Factors {
    T across[4], down[4];
  };
  Thread& t;
  T sums[16] = {};

  INLINE T element(u32 at) const { return T(t.input<i16>()[t.group * 4096 + at]) * T(0.0123); }
  INLINE u32 turns() const { return gridDim.x + 1; }

  INLINE void write(Buffer& buffer, u32 turn) const {
    for (u32 half = 0; half < 2; half++) buffer.across[2 * half + t.local / 64][t.local % 64] = element(turn * 384 + 128 * half + t.local);
    buffer.down[t.local / 32][t.local % 32] = element(turn * 384 + 256 + t.local);
  }

  INLINE Factors read(const Buffer& buffer, u32 k) const {
    Factors factors;
    for (u32 i = 0; i < 4; i++) {
      factors.across[i] = buffer.across[k][4 * (t.local % 16) + i];
      factors.down[i] = buffer.down[k][4 * (t.local / 16) + i];
    }
    return factors;
  }

  INLINE void add(const Factors& factors) {
    for (u32 i = 0; i < 16; i++) sums[i] = __builtin_elementwise_fma(factors.across[i % 4], factors.down[i / 4], sums[i]);
  }

  INLINE void take_turn(Buffer& buffer, u32 turn) {
    write(buffer, turn);
    __syncthreads();
    for (u32 k = 0; k < kDepth; k++) add(read(buffer, k));
    __syncthreads();
  }

  INLINE void put() const {
    for (T sum : sums) PUT(sum);
  }
};

#define REGISTER_TILE(T)                  \
  SHARED RegisterTile<T>::Buffer buffer; \
  RegisterTile<T> tile = {t}

CASE(accumulate_from_zero, 2, 128) {
  REGISTER_TILE(f32);
  for (u32 turn = 0; turn < tile.turns(); turn++) tile.take_turn(buffer, turn);
  tile.put();
}

CASE(accumulate_doubles, 2, 128) {
  REGISTER_TILE(f64);
  for (u32 i = 0; i < 16; i++) tile.sums[i] = tile.element(2048 + 128 * i + t.local);
  for (u32 turn = 0; turn < tile.turns(); turn++) tile.take_turn(buffer, turn);
  tile.put();
}

CASE(accumulate_twice, 2, 128) {
  REGISTER_TILE(f32);
  for (u32 turn = 0; turn < tile.turns(); turn++) tile.take_turn(buffer, turn);
  tile.put();
  for (u32 i = 0; i < 8; i++) tile.sums[i] = -tile.sums[15 - i];
  for (u32 turn = 0; turn < t.group; turn++) tile.take_turn(buffer, turn + 3);
  tile.put();
}

CASE(accumulate_and_keep_the_turn_before, 2, 128) {
  REGISTER_TILE(f32);
  f32 before = 0;
  for (u32 turn = 0; turn < tile.turns(); turn++) {
    before = tile.sums[5];
    tile.take_turn(buffer, turn);
  }
  PUT(before);
  tile.put();
}

// Each turn's first factors are read in the turn before. With `spoils`, shared memory then no longer has them.
static INLINE void accumulate_ahead(Thread& t, bool spoils) {
  REGISTER_TILE(f32);
  auto fetch = [&](u32 turn) __attribute__((always_inline)) {
    __syncthreads();
    tile.write(buffer, turn);
    __syncthreads();
    auto first = tile.read(buffer, 0);
    if (spoils) {
      __syncthreads();
      buffer.across[0][t.local % 64] = 1;
      __syncthreads();
    }
    return first;
  };
  auto first = fetch(0);
  for (u32 turn = 1; turn <= tile.turns(); turn++) {
    tile.add(first);
    for (u32 k = 1; k < tile.kDepth; k++) tile.add(tile.read(buffer, k));
    first = fetch(turn);
  }
  tile.add(first);
  tile.put();
}

CASE(accumulate_read_ahead, 2, 128) { accumulate_ahead(t, false); }
CASE(accumulate_read_ahead_and_overwritten, 2, 128) { accumulate_ahead(t, true); }

CASE(accumulate_from_two_buffers, 3, 128) {
  SHARED RegisterTile<f32>::Buffer buffers[2];
  RegisterTile<f32> tile = {t};
  tile.write(buffers[0], 0);
  for (u32 turn = 0; turn < tile.turns(); turn++) {
    __syncthreads();
    for (u32 k = 0; k < tile.kDepth; k++) tile.add(tile.read(buffers[turn % 2], k));
    tile.write(buffers[1 - turn % 2], turn + 1);
  }
  tile.put();
}
