// The device math library, against the host's in a wider type, within OpenCL's bounds on error.
#pragma once
#include "../harness/cases.h"

template <typename T> using Wider = std::conditional_t<sizeof(T) == 4, f64, long double>;

#define UNARY(function, ulps) t.put(NATIVE(T(function(a)), T(std::function(Wider<T>(a)))), #function "(a)", ulps)
#define BINARY(function, ulps) \
  t.put(NATIVE(T(function(a, b)), T(std::function(Wider<T>(a), Wider<T>(b)))), #function "(a, b)", ulps)

#define LIBRARY_CASES(name, ...)                                               \
  template <typename T> INLINE void name(Thread& t, T a, T b) { __VA_ARGS__; } \
  LANE_VALUES(f32_##name, f32) { name(t, a, b); }                              \
  LANE_VALUES(f64_##name, f64) { name(t, a, b); }

LIBRARY_CASES(exponentials, UNARY(exp, 3), UNARY(exp2, 3), UNARY(expm1, 3), UNARY(tanh, 5), UNARY(sinh, 4))
LIBRARY_CASES(logarithms, UNARY(log, 3), UNARY(log2, 3), UNARY(log10, 3), UNARY(log1p, 2))
LIBRARY_CASES(trigonometry, UNARY(sin, 4), UNARY(cos, 4), UNARY(tan, 5))
LIBRARY_CASES(arcs, UNARY(asin, 4), UNARY(acos, 4), UNARY(atan, 5), BINARY(atan2, 6))
LIBRARY_CASES(powers, BINARY(pow, 16), UNARY(cbrt, 2), BINARY(hypot, 4))
LIBRARY_CASES(error_function, UNARY(erf, 16))

// The hardware's own approximations, on normal numbers and to the 1 ulp of AMD's manuals.
VALUES(f32_approximations, f32) {
  f32 x = __builtin_fabsf(a) > 0x1p-100f && __builtin_fabsf(a) < 0x1p100f ? __builtin_fabsf(a) : 3;
  f32 y = __builtin_fabsf(b) < 100 ? b : -3;
  PUT_NEAR(1, NATIVE(__builtin_amdgcn_rcpf(x), f32(1 / f64(x))));
  PUT_NEAR(1, NATIVE(__builtin_amdgcn_rsqf(x), f32(1 / std::sqrt(f64(x)))));
  PUT_NEAR(1, NATIVE(__builtin_amdgcn_sqrtf(x), f32(std::sqrt(f64(x)))));
  PUT_NEAR(1, NATIVE(__builtin_amdgcn_logf(x), f32(std::log2(f64(x)))));
  PUT_NEAR(1, NATIVE(__builtin_amdgcn_exp2f(y), f32(std::exp2(f64(y)))));
  // Sine and cosine count in turns, and their error is absolute.
  f32 turns = y / 64;
  PUT_NEAR(2, 4 + NATIVE(__builtin_amdgcn_sinf(turns), f32(std::sin(2 * M_PI * turns))));
  PUT_NEAR(2, 4 + NATIVE(__builtin_amdgcn_cosf(turns), f32(std::cos(2 * M_PI * turns))));
}
