// Several elements to a register: packed math, mixed precision and dot products.
#pragma once
#include "floats.h"

template <typename T> INLINE void packed_integers(Thread& t, u32 a, u32 b, u32 c) {
  using V = vec<T, 4 / sizeof(T)>;
  using U = vec<std::make_unsigned_t<T>, 4 / sizeof(T)>;
  V x = as<V>(a), y = as<V>(b), shift = as<V>(c) & T(8 * sizeof(T) - 1);
  PUT(as<u32>(as<U>(a) + as<U>(b)));
  PUT(as<u32>(as<U>(a) - as<U>(c)));
  PUT(as<u32>(as<U>(a) * as<U>(b) + as<U>(c)));
  PUT(as<u32>(as<U>(a) << as<U>(shift)));
  PUT(as<u32>(x >> shift));
  PUT(as<u32>(__builtin_elementwise_min(x, y)));
  PUT(as<u32>(__builtin_elementwise_max(x, V(5))));
  PUT(as<u32>(__builtin_elementwise_add_sat(x, y)));
  PUT(as<u32>(__builtin_elementwise_sub_sat(x, y)));
  if constexpr (sizeof(T) == 2) PUT(as<u32>(as<U>(a).yx * as<U>(c).xx));
}
VALUES(packed_u16, u32) { packed_integers<u16>(t, a, b, c); }
LANE_VALUES(packed_i16, u32) { packed_integers<i16>(t, a, b, c); }
LANE_VALUES(packed_i8, u32) { packed_integers<i8>(t, a, b, c); }

#define PUT_PAIR(pair) (t.put((pair).x, #pair ".x", 0), t.put((pair).y, #pair ".y", 0))

// Stored whole and so computed whole, then read again by element to let any NaN match.
template <typename V> INLINE V whole(V pair) {
#ifdef __HIP_DEVICE_COMPILE__
  auto bits = as<Bits<V>>(pair);
  asm("" : "+v"(bits));
  pair = as<V>(bits);
#endif
  return pair;
}

template <typename T> INLINE void packed_floats(Thread& t, T a, T b, T c) {
  using V = vec<T, 2>;
  V x{a, b}, y{c, a}, z{b, c};
  x = whole(x), y = whole(y), z = whole(z);
  V sum = whole(x + y), product = whole(x * -z), swapped = whole(x.yx - z.xx), scaled = whole(y * V{2, 0.75});
  V accumulated = whole(NATIVE(__builtin_elementwise_fma(x, y, z), (V{fused(a, c, b), fused(b, a, c)})));
  V low = whole(__builtin_elementwise_minnum(x, y)), high = whole(__builtin_elementwise_maxnum(x, z));
  PUT_PAIR(sum), PUT_PAIR(product), PUT_PAIR(swapped), PUT_PAIR(scaled), PUT_PAIR(accumulated);
  PUT(either_zero(T(low.x))), PUT(either_zero(T(high.y)));
}
LANE_VALUES(packed_f16, f16) { packed_floats(t, a, b, c); }
LANE_VALUES(packed_f32, f32) { packed_floats(t, a, b, c); }

// Sums that a single would round to a tie of the halves, and so round twice.
CASE(f16_sums_near_ties, 16, 64) {
  using V = vec<f16, 2>;
  auto half = [](u32 sign, u32 exponent, u32 fraction) { return as<f16>(u16(sign << 15 | exponent << 10 | fraction)); };
  u32 r = t.random(), s = t.random(1), exponent = r % 31, step = 1 + (r >> 8) % 3;
  // The product is just short of half the addend's last place, which may be a denormal's.
  u32 twice = (exponent ? exponent : 1) + 4;
  f16 a = half(r >> 31, twice / 2, step), b = half(0, twice - twice / 2 - 1, 1024 - 2 * step);
  f16 c = half(r >> 30 & 1, exponent, r >> 16 & 1023);
  // The product is often a tie, and the addend tiny.
  f16 d = half(s >> 31, 20, 512), e = half(0, 15 + s % 11, s >> 8 & 1023), f = half(s >> 30 & 1, 0, s >> 20 & 3);
  PUT(fused(a, b, c)), PUT(fused(d, e, f));
  V x = whole(V{a, d}), y = whole(V{b, e}), z = whole(V{c, f});
  auto both = [](V x, V y, V z) {
    return NATIVE(__builtin_elementwise_fma(x, y, z), (V{fused(x.x, y.x, z.x), fused(x.y, y.y, z.y)}));
  };
  V once = whole(both(x, y, z)), chained = whole(both(-x, y.yy, both(x, V{1.5, -3}, -z)));
  PUT_PAIR(once), PUT_PAIR(chained);
}

LANE_VALUES(mixed_precision, f16) {
  f32 wide = as<f32>(u32(bits_of(c)) << 12 | 0x30000123);
  PUT(fused(f32(a), f32(b), wide));
  PUT(fused(-f32(a), wide, magnitude(f32(c))));
  PUT_NEAR(1, f16(fused(f32(b), wide, f32(c))));
}

template <int Width, bool Signed> INLINE i64 dot(u32 a, u32 b, i64 sum) {
  auto element = [](u32 word, int at) {
    word <<= 32 - Width - at;
    return Signed ? i64(i32(word) >> (32 - Width)) : i64(word >> (32 - Width));
  };
  for (int at = 0; at < 32; at += Width) sum += element(a, at) * element(b, at);
  return sum;
}

LANE_VALUES(dot_integers, u32) {
  constexpr bool before_11 = kHasDot && kGeneration < 11;
  u32 signed_bytes = dot<8, true>(a, b, c), signed_nibbles = dot<4, true>(a, b, c);
  PUT(WHERE(kHasDot, __builtin_amdgcn_udot4(a, b, c, false), u32(dot<8, false>(a, b, c))));
  PUT(WHERE(kHasDot, __builtin_amdgcn_udot4(a, b, c, true), saturated<u32>(dot<8, false>(a, b, c))));
  PUT(WHERE(kHasDot, __builtin_amdgcn_udot8(a, b, c, false), u32(dot<4, false>(a, b, c))));
  PUT(WHERE(before_11, u32(__builtin_amdgcn_sdot4(a, b, c, false)), signed_bytes));
  PUT(WHERE(before_11, u32(__builtin_amdgcn_sdot8(a, b, c, false)), signed_nibbles));
  PUT(WHERE(before_11, __builtin_amdgcn_sdot4(a, b, c, true), saturated<i32>(dot<8, true>(a, b, i32(c)))));
  PUT(WHERE(before_11, u32(__builtin_amdgcn_sdot2(as<vec<i16, 2>>(a), as<vec<i16, 2>>(b), c, false)),
            u32(dot<16, true>(a, b, c))));
  PUT(WHERE(kGeneration >= 11, u32(__builtin_amdgcn_sudot4(true, a, true, b, c, false)), signed_bytes));
  PUT(WHERE(kGeneration >= 11, u32(__builtin_amdgcn_sudot8(true, a, true, b, c, false)), signed_nibbles));
}

// Small integers, so that the order of rounding cannot show.
CASE(dot_halves, 2, 96) {
  const i8* small = t.input<i8>() + 5 * t.id;
  vec<f16, 2> x{f16(small[0]), f16(small[1])}, y{f16(small[2]), f16(small[3])};
  f32 sum = small[4] + 0.5f;
  PUT(WHERE(kHasDot, __builtin_amdgcn_fdot2(x, y, sum, false), f32(x.x) * f32(y.x) + f32(x.y) * f32(y.y) + sum));
}
