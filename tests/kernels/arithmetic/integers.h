// Integers of 8 to 64 bits.
#pragma once
#include "../harness/cases.h"

template <typename T> INLINE T smaller(T a, T b) { return a < b ? a : b; }
template <typename T> INLINE T larger(T a, T b) { return a > b ? a : b; }

template <typename T> INLINE void basic_operations(Thread& t, T a, T b, T c) {
  using U = std::make_unsigned_t<T>;
  using Wrapping = decltype(U() + 0u);
  Wrapping x = U(a), y = U(b), z = U(c), shift = y % (8 * sizeof(T));
  PUT(T(x + y));
  PUT(T(x - y));
  PUT(T(x * y));
  PUT(T(x * y + z));
  PUT(T(x + y + z));
  PUT(T(x << shift));
  PUT(T(a >> shift));
  PUT(T(a < 0 ? -x : x));
  PUT(smaller(a, b));
  PUT(larger(a, c));
  PUT(smaller(smaller(b, c), T(x + 1)));
  PUT(larger(larger(b, c), T(x + 1)));
  PUT(smaller(larger(a, T(3)), T(100)));
  PUT((a < b) | (a <= c) << 1 | (a == b) << 2 | (b != c) << 3 | (b > c) << 4 | (c >= 7) << 5);
  PUT(a < c ? b : T(~a));
  PUT(i64(a));
  PUT(f32(a));
  PUT(f64(b));
  vec<T, 1> left = a, right = b;
  PUT(T(__builtin_elementwise_add_sat(left, right)[0]));
  PUT(T(__builtin_elementwise_sub_sat(left, right)[0]));
  T ignored;
  PUT(__builtin_add_overflow(a, c, &ignored));
  PUT(__builtin_sub_overflow(a, c, &ignored));
}

template <typename T> INLINE void division(Thread& t, T a, T b) {
  T divisor = b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T(5) : b;
  PUT(T(a / divisor));
  PUT(T(a % divisor));
  PUT(T(a / 7));
  PUT(T(a % 10));
  PUT(T(a / 16));
}

#define INTEGER_CASES(T)                                  \
  VALUES(T##_basics, T) { basic_operations(t, a, b, c); } \
  VALUES(T##_division, T) { division(t, a, b); }
INTEGER_CASES(u8)
INTEGER_CASES(i8)
INTEGER_CASES(u16)
INTEGER_CASES(i16)
INTEGER_CASES(u32)
INTEGER_CASES(i32)
INTEGER_CASES(u64)
INTEGER_CASES(i64)

template <typename T> INLINE void bit_operations(Thread& t, T a, T b, T c) {
  constexpr int width = 8 * sizeof(T);
  int shift = c % width, length = b % width;
  PUT(a & b);
  PUT(a | ~b);
  PUT(~(a ^ c));
  PUT(b & ~c);
  PUT(~(b & c));
  PUT(~(a | c));
  PUT(a ^ b ^ c);
  PUT(a | b | c);
  PUT((a & c) | (b & ~c));
  PUT((a & 0xff00ff) | b);
  PUT((a << 3) + b);
  PUT((a + b) << 5);
  PUT((a << 9) | c);
  PUT((a ^ b) + c);
  PUT(a >> 7 & 0x1ff);
  PUT(a >> shift & ((T(1) << length) - 1));
  PUT(std::make_signed_t<T>(a << 5) >> 17);
  PUT(((T(1) << length) - 1) << shift);
  PUT(a | T(1) << shift);
  PUT(a & ~(T(1) << shift));
  PUT(a >> shift & 1 ? b : c);
  PUT(a << shift | a >> (-shift & (width - 1)));
  PUT(shift ? a << shift | b >> (width - shift) : a);
  PUT(__builtin_popcountg(a));
  PUT(__builtin_clzg(a, width));
  PUT(__builtin_ctzg(a, -1));
  PUT(__builtin_elementwise_bitreverse(a));
}
VALUES(u32_bits, u32) { bit_operations(t, a, b, c); }
VALUES(u64_bits, u64) { bit_operations(t, a, b, c); }

INLINE i32 low_24(u32 value) { return i32(value << 8) >> 8; }
INLINE u32 distance(u32 a, u32 b) { return a > b ? a - b : b - a; }

VALUES(u32_widening, u32) {
  PUT(u32(u64(a) * b >> 32));
  PUT(i32(i64(i32(a)) * i32(c) >> 32));
  PUT(u64(a) * c + (u64(b) << 31));
  PUT(u64(i64(i32(b)) * i32(c)) + (u64(a) << 32));
  PUT((a & 0xffffff) * (b & 0xffffff) + c);
  PUT(u32(i64(low_24(a)) * low_24(b)) + c);
  PUT(i64(low_24(a)) * low_24(c));
  PUT(u64(b & 0xffffff) * (c & 0xffffff));
  PUT(u32(u16(a)) * u16(b) + c);
  PUT(distance(a, b) + c);
  PUT(a + b + (c > a));
  PUT(a - b - (c > b));
  PUT(__builtin_clrsb(a));
}

VALUES(u64_widening, u64) {
  using u128 = unsigned __int128;
  PUT(u64(u128(a) * b >> 64));
  PUT(i64(__int128(i64(a)) * i64(c) >> 64));
  PUT(u64(((u128(a) << 64 | b) + (u128(c) << 64 | a)) >> 64));
  PUT(u64(((u128(a) << 64 | b) - (u128(c) << 64 | a)) >> 64));
  PUT(u64((u128(a) << 64 | b) >> c % 128));
  PUT(a + 0x123456789abcdef);
  PUT(a - 0x80000000);
  PUT(a < 0xffffffff);
  PUT(i64(a) > -17);
  // At -O0 for gfx11, clang 22 copies only 16 bits of each half before it swaps them.
#ifndef UNOPTIMISED
  PUT(__builtin_bswap64(a));
#endif
}

// Selector values 8 to 11 spread a sign bit, 12 gives zeros and the rest give ones.
INLINE u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  u64 bytes = u64(high) << 32 | low;
  u32 result = 0;
  for (int at = 0; at < 32; at += 8) {
    u32 pick = selectors >> at & 0xff;
    u8 byte = pick < 8 ? bytes >> 8 * pick : pick < 12 ? -(bytes >> (16 * (pick - 8) + 15) & 1) : pick == 12 ? 0 : 0xff;
    result |= u32(byte) << at;
  }
  return result;
}

INLINE u32 byte_distances(u32 a, u32 b) {
  u32 sum = 0;
  for (int at = 0; at < 32; at += 8) sum += distance(u8(a >> at), u8(b >> at));
  return sum;
}

// Parts of registers, which become SDWA, `op_sel` or half-register operands.
VALUES(u32_parts, u32) {
  PUT(u8(a >> 8) + u8(b >> 16));
  PUT(i8(a >> 16) * i8(b >> 24));
  PUT(i16(a >> 16) - i16(b));
  PUT(u32(u16(a >> 16)) * u16(c >> 16));
  PUT(u8(a >> 24) < u8(c >> 8));
  PUT(a << 16 | u16(b));
  PUT((a & 0xffff0000) | b >> 16);
  PUT(u32(u8(a + b)) << 8 | u32(u8(a - c)) << 24 | u8(c >> 16));
  PUT(f32(u8(a)) + f32(u8(a >> 8)) + f32(u8(b >> 16)) + f32(b >> 24));
  PUT(f32(i16(c >> 16)));
  PUT(__builtin_bswap32(a));
  PUT(NATIVE(__builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f), permute_bytes(a, b, c & 0x0f0f0f0f)));
  PUT(NATIVE(__builtin_amdgcn_alignbyte(a, b, c & 3), u32((u64(a) << 32 | b) >> 8 * (c & 3))));
  PUT(NATIVE(__builtin_amdgcn_sad_u8(a, b, c), byte_distances(a, b) + c));
}
