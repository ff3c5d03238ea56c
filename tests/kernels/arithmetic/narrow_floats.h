// Conversions to and from bf16 and the 8-bit floats, against each format's definition.
#pragma once
#include "../harness/cases.h"

INLINE f32 from_bf16(u16 bits) { return as<f32>(u32(bits) << 16); }
INLINE u16 to_bf16(f32 value) {
  u32 bits = as<u32>(value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

VALUES(bf16_conversions, f32) {
  u16 x = to_bf16(b), y = to_bf16(c);
  PUT(from_bf16(NATIVE(as<u16>(__bf16(a)), to_bf16(a))));
  PUT(NATIVE(f32(as<__bf16>(x)), from_bf16(x)));
  PUT(from_bf16(NATIVE(as<u16>(__bf16(as<__bf16>(x) + as<__bf16>(y))), to_bf16(from_bf16(x) + from_bf16(y)))));
  PUT(from_bf16(NATIVE(as<u16>(__builtin_convertvector(vec<f32, 2>{b, c}, vec<__bf16, 2>)[1]), y)));
}

// gfx942 has the "fnuz" formats; gfx950 and gfx12 have the Open Compute Project's.
#ifdef __gfx9_4_generic__
constexpr bool kHasFp8 = false;
#else
constexpr bool kHasFp8 = kCdna >= 3 || kGeneration >= 12;
#endif
constexpr bool kFnuz = kCdna == 3;

// The formats differ by target, which the host's pass cannot know. So the definition runs on the device too,
// and the host expects that it never disagrees with the instruction.
template <int Fraction> struct Fp8 {
  static constexpr int bias = (1 << (6 - Fraction)) - !kFnuz;
  static constexpr u32 largest = kFnuz ? 0x7f : Fraction == 3 ? 0x7e : 0x7b;

  static INLINE f32 decode(u8 byte) {
    u32 code = byte & 0x7f, exponent = code >> Fraction, fraction = code & ((1 << Fraction) - 1);
    if (kFnuz && byte == 0x80) return NAN;
    f32 size = code > largest ? (Fraction == 2 && code == 0x7c ? INFINITY : NAN)
               : exponent     ? __builtin_ldexpf(fraction + (1 << Fraction), int(exponent) - bias - Fraction)
                              : __builtin_ldexpf(fraction, 1 - bias - Fraction);
    return byte & 0x80 ? -size : size;
  }

  // The nearest value, and of two the one with the even code. `value` is in range.
  static INLINE u8 encode(f32 value) {
    f32 size = __builtin_fabsf(value);
    u32 code = 0;
#pragma nounroll
    for (; code < largest; code++) {
      f32 middle = (decode(code) + decode(code + 1)) / 2;
      if (size < middle || (size == middle && code % 2 == 0)) break;
    }
    return code | (__builtin_signbit(value) && !(kFnuz && code == 0) ? 0x80 : 0);
  }
};

INLINE bool differ(f32 a, f32 b) { return as<u32>(a) != as<u32>(b) && (a == a || b == b); }

CASE(fp8_decoding, 1, 256) {
  u32 word = t.id * 0x01010101 ^ 0x80402010;
  PUT(WHERE(kHasFp8, differ(__builtin_amdgcn_cvt_f32_fp8(word, 0), Fp8<3>::decode(word)), false));
  PUT(WHERE(kHasFp8, differ(__builtin_amdgcn_cvt_f32_fp8(word, 3), Fp8<3>::decode(word >> 24)), false));
  PUT(WHERE(kHasFp8, differ(__builtin_amdgcn_cvt_f32_bf8(word, 1), Fp8<2>::decode(word >> 8)), false));
  PUT(WHERE(kHasFp8, differ(__builtin_amdgcn_cvt_pk_f32_fp8(word, true)[0], Fp8<3>::decode(word >> 16)), false));
  PUT(WHERE(kHasFp8, differ(__builtin_amdgcn_cvt_pk_f32_bf8(word, false)[1], Fp8<2>::decode(word >> 8)), false));
}

LANE_VALUES(fp8_encoding, f32) {
  // Few significant bits make ties common.
  f32 x = __builtin_fabsf(a) <= 240 ? a : 240, y = __builtin_fabsf(b) <= 240 ? as<f32>(as<u32>(b) & ~0x3ffff) / 64 : -1;
  u32 old = as<u32>(c);
  PUT(WHERE(kHasFp8,
            __builtin_amdgcn_cvt_pk_fp8_f32(x, y, old, false) ^
                ((old & 0xffff0000) | Fp8<3>::encode(y) << 8 | Fp8<3>::encode(x)),
            0u));
  PUT(WHERE(kHasFp8,
            __builtin_amdgcn_cvt_pk_bf8_f32(x, y, old, true) ^
                (u32(Fp8<2>::encode(y)) << 24 | Fp8<2>::encode(x) << 16 | u16(old)),
            0u));
}
