// f16, f32 and f64 operations whose results IEEE 754 fixes.
#pragma once
#include "../harness/cases.h"

INLINE f32 fused(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
INLINE f64 fused(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
// The host has no f16 FMA. A long double is wide enough that only the last step rounds visibly.
INLINE f16 fused(f16 a, f16 b, f16 c) { return NATIVE(__builtin_fmaf16(a, b, c), f16((long double)a * b + c)); }

// Minimum and maximum may give either zero.
template <typename T> INLINE T either_zero(T value) { return value == 0 ? T(0) : value; }
template <typename T> INLINE T least(T a, T b) { return __builtin_elementwise_minnum(a, b); }
template <typename T> INLINE T greatest(T a, T b) { return __builtin_elementwise_maxnum(a, b); }
template <typename T> INLINE T magnitude(T a) { return __builtin_elementwise_abs(a); }

template <typename T> INLINE void float_basics(Thread& t, T a, T b, T c) {
  PUT(T(a + b));
  PUT(T(a - c));
  PUT(T(a * b));
  PUT(T(-magnitude(a) * c));
  PUT(T(b * T(0.3)));
  PUT(T(T(b + c) * T(2)));
  PUT(T(T(4) - b));
  PUT(fused(a, b, c));
  PUT(fused(T(-a), magnitude(c), T(-b)));
  PUT(fused(a, T(3.25), c));
  PUT(fused(a, b, T(-7.5)));
  PUT(__builtin_elementwise_copysign(a, b));
  PUT(either_zero(least(a, b)));
  PUT(either_zero(greatest(a, c)));
  PUT(either_zero(least(least(b, c), T(-a))));
  PUT(either_zero(greatest(greatest(b, c), T(-a))));
  PUT(either_zero(least(greatest(T(a * c), T(0)), T(1))));
  PUT(either_zero(least(greatest(T(b - c), T(-2)), T(5))));
  PUT(__builtin_elementwise_minimum(a, b));
  PUT(__builtin_elementwise_maximum(a, c));
  PUT(__builtin_elementwise_floor(a));
  PUT(__builtin_elementwise_ceil(a));
  PUT(__builtin_elementwise_trunc(a));
  PUT(__builtin_elementwise_rint(a));
  PUT(__builtin_elementwise_round(a));
}

template <typename T> INLINE void float_comparisons(Thread& t, T a, T b, T c) {
  PUT((a < b) | (a <= c) << 1 | (a == b) << 2 | (b != c) << 3 | (b > c) << 4 | (a >= b) << 5);
  PUT(!(a < c) | !(b <= c) << 1 | !(a > b) << 2 | !(b >= a) << 3);
  PUT(__builtin_isunordered(a, b) | !__builtin_isunordered(b, c) << 1);
  PUT(__builtin_islessgreater(a, b) | !__builtin_islessgreater(a, c) << 1);
  PUT(magnitude(a) < -b ? c : T(-c));
  PUT(!!__builtin_isnan(a) | !!__builtin_isinf(a) << 1 | !!__builtin_isfinite(a) << 2 | !!__builtin_isnormal(a) << 3);
  PUT(!!__builtin_isfpclass(b, __FPCLASS_NEGSUBNORMAL | __FPCLASS_POSZERO | __FPCLASS_NEGINF));
  PUT(!!__builtin_isfpclass(b, __FPCLASS_POSSUBNORMAL | __FPCLASS_NEGZERO | __FPCLASS_POSNORMAL | __FPCLASS_QNAN));
}

// C defines a conversion only for values in range.
template <typename Integer, typename T> INLINE Integer truncated(T value) {
  constexpr f64 limit = f64(std::numeric_limits<Integer>::max() / 2 + 1) * 2;
  return f64(value) > (std::is_signed_v<Integer> ? -limit : -1) && f64(value) < limit ? Integer(value) : 0;
}

template <typename T> INLINE void float_conversions(Thread& t, T a, T b) {
  PUT(f16(a));
  PUT(f32(a));
  PUT(f64(a));
  PUT(truncated<i16>(a));
  PUT(truncated<u16>(a));
  PUT(truncated<i32>(a));
  PUT(truncated<u32>(a));
  PUT(truncated<i64>(a));
  PUT(truncated<u64>(a));
  PUT(T(i16(bits_of(b))));
  PUT(T(u16(bits_of(b))));
}

#define FLOAT_CASES(T)                                          \
  VALUES(T##_basics, T) { float_basics(t, a, b, c); }           \
  VALUES(T##_comparisons, T) { float_comparisons(t, a, b, c); } \
  VALUES(T##_conversions, T) { float_conversions(t, a, b); }
FLOAT_CASES(f16)
FLOAT_CASES(f32)
FLOAT_CASES(f64)

template <typename T> INLINE void float_division(Thread& t, T a, T b, T c) {
  PUT(a / b);
  PUT(1 / c);
  PUT(b / 3);
  PUT(__builtin_elementwise_sqrt(a));
}
VALUES(f32_division, f32) { float_division(t, a, b, c); }
VALUES(f64_division, f64) { float_division(t, a, b, c); }

// These rest on one approximate instruction each.
VALUES(f16_division, f16) {
  PUT_NEAR(1, f16(a / b));
  PUT_NEAR(1, f16(f16(1) / c));
  PUT_NEAR(1, __builtin_elementwise_sqrt(a));
}

template <typename T> INLINE void float_exponents(Thread& t, T a, T b, T c) {
  int exponent = 0, scale = int(bits_of(c) % 4400) - 2200;
  PUT(std::frexp(a, &exponent));
  PUT(__builtin_isfinite(a) ? exponent : 0);
  PUT(std::ldexp(a, scale));
  PUT(std::ldexp(a, scale / 64));
  PUT(std::logb(a));
  PUT(std::fmod(a, b));
  PUT(either_zero(std::remainder(a, c)));
}
LANE_VALUES(f32_exponents, f32) { float_exponents(t, a, b, c); }
LANE_VALUES(f64_exponents, f64) { float_exponents(t, a, b, c); }

// The instruction saturates and turns NaN into 0, where C's conversion is undefined.
template <typename Integer> INLINE Integer saturated(f64 value) {
  using Limits = std::numeric_limits<Integer>;
  return value != value           ? 0
         : value <= Limits::min() ? Limits::min()
         : value >= Limits::max() ? Limits::max()
                                  : Integer(value);
}

#define CONVERT(Integer, instruction, value)                       \
  NATIVE(({                                                        \
           Integer result;                                         \
           asm(instruction " %0, %1" : "=v"(result) : "v"(value)); \
           result;                                                 \
         }),                                                       \
         saturated<Integer>(value))

LANE_VALUES(f32_saturation, f32) {
  f64 wide = a;
  PUT(CONVERT(i32, "v_cvt_i32_f32", a));
  PUT(CONVERT(u32, "v_cvt_u32_f32", a));
  PUT(CONVERT(i32, "v_cvt_i32_f64", wide));
  PUT(CONVERT(u32, "v_cvt_u32_f64", wide));
}
