// The inputs of cases: random bytes, or tables of operands that start with every pair of edge values.
#pragma once
#include "types.h"

namespace host {

// SplitMix64.
struct Random {
  u64 state;

  u64 operator()() {
    u64 z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
};

inline void random_bytes(u8* bytes, Random& random) {
  for (u32 i = 0; i < kBufferBytes / 8; i++) ((u64*)bytes)[i] = random();
}

constexpr u32 kEdges = 32;

template <typename T> struct Format {
  static constexpr int width = 8 * sizeof(T), fraction = width == 16 ? 10 : width == 32 ? 23 : 52;
  static constexpr u64 sign = 1ull << (width - 1), min_normal = 1ull << fraction, infinity = sign - min_normal;
  static constexpr u64 quiet = min_normal / 2;
};

template <typename T> T edge_value(u32 index) {
  using F = Format<T>;
  if constexpr (is_float<T>) {
    u64 one = bits_of(T(1));
    u64 magnitudes[kEdges / 2] = {0,
                                  1,
                                  F::min_normal - 1,
                                  F::min_normal,
                                  one - 1,
                                  one,
                                  one + 1,
                                  bits_of(T(0.5)),
                                  bits_of(T(1.5)),
                                  bits_of(T(2.5)),
                                  bits_of(T(1) / T(3)),
                                  bits_of(T((2ull << F::fraction) - 1)),
                                  bits_of(T(32768)),
                                  F::infinity - 1,
                                  F::infinity,
                                  F::infinity | F::quiet};
    return as<T>(Bits<T>(magnitudes[index / 2] | (index % 2 ? F::sign : 0)));
  } else {
    u64 half = 1ull << F::width / 2;
    u64 values[kEdges / 2] = {0,
                              1,
                              2,
                              3,
                              7,
                              F::width - 1,
                              F::width,
                              F::width + 1,
                              65,
                              half - 1,
                              half,
                              half / 2,
                              0x5555555555555555,
                              F::sign >> F::width / 4,
                              F::sign - 2,
                              F::sign - 1};
    return T(index % 2 ? ~values[index / 2] : values[index / 2]);
  }
}

template <typename T> T random_value(Random& random, bool moderate) {
  using F = Format<T>;
  u64 bits = Bits<T>(random());
  if constexpr (is_float<T>) {
    if (moderate) return T(std::ldexp(f64(i64(random())), int(random() % 10) - 66));
    // C leaves signalling NaNs open.
    if ((bits & ~F::sign) > F::infinity) bits |= F::quiet;
    return as<T>(Bits<T>(bits));
  } else {
    return moderate ? T(T(bits) >> random() % F::width) : T(bits);
  }
}

template <typename T> void operands(u8* bytes, Random& random) {
  T *a = (T*)bytes, *b = a + kOperands, *c = b + kOperands;
  for (u32 i = 0; i < kOperands; i++) {
    if (i < kEdges * kEdges) {
      a[i] = edge_value<T>(i % kEdges), b[i] = edge_value<T>(i / kEdges), c[i] = edge_value<T>(random() % kEdges);
    } else {
      for (T* operand : {a, b, c}) operand[i] = random_value<T>(random, i % 3 != 0);
    }
  }
}

}  // namespace host
