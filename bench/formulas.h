// The arithmetic that a job's three versions share. It is C++, HIP and OpenCL C at once.
#if defined(__OPENCL_VERSION__)
#define FORMULA static inline __attribute__((always_inline))
#define logf log
#define expf exp
#define erff erf
#define sqrtf sqrt
#define sinf sin
#define cosf cos
#define GLOBAL global
#elif defined(__HIP__) || defined(__CUDACC__)
#define FORMULA __host__ __device__ inline
#else
#define FORMULA inline
#endif

#ifndef GLOBAL
#define GLOBAL
#endif

enum { kTokens = 8192, kTableSize = 1 << 18, kSegments = 1024 };

typedef struct {
  float position[3], velocity[3], mass;
} Particle;

#ifndef __OPENCL_VERSION__
#ifdef __CUDACC__
#include <cuda_fp16.h>
using Half = __half;
#else
using Half = _Float16;
#endif

// 32 weights in 34 bytes.
struct Quantised {
  Half scale;
  signed char bytes[32];
};
#endif

FORMULA float escape_time(int pixel) {
  float re = pixel % 1024 * (3.f / 1024) - 2, im = pixel / 1024 * (3.f / 1024) - 1.5f, a = 0, b = 0;
  int steps = 0;
  for (; steps < 256 && a * a + b * b < 4; steps++) {
    float real = a * a - b * b + re;
    b = 2 * a * b + im;
    a = real;
  }
  return steps;
}

// The price of a call option, plus one so that a relative error means something. The inputs are in [0, 1).
FORMULA float call_price(float a, float b, float c) {
  float spot = 20 + 10 * a, strike = 20 + 10 * b, years = 0.25f + 5 * c, rate = 0.02f, spread = 0.3f * sqrtf(years);
  float d = (logf(spot / strike) + rate * years) / spread + spread / 2;
  return 1 + spot * (1 + erff(d * 0.70710678f)) / 2 -
         strike * expf(-rate * years) * (1 + erff((d - spread) * 0.70710678f)) / 2;
}

FORMULA float potential(float dx, float dy, float dz, float mass) {
  return mass / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
}

FORMULA void advance(GLOBAL Particle* to, GLOBAL const Particle* from) {
  Particle now = *from;
  for (int axis = 0; axis < 3; axis++) {
    to->position[axis] = now.position[axis] + 0.1f * now.velocity[axis];
    to->velocity[axis] = now.velocity[axis] + 0.1f * now.position[axis] * now.mass;
  }
}

FORMULA unsigned char brightness(int red, int green, int blue) { return (77 * red + 150 * green + 29 * blue) >> 8; }

// Plus two, so that a relative error means something.
FORMULA void rotate_pair(GLOBAL float* to, float a, float b, float angle) {
  float sine = sinf(angle), cosine = cosf(angle);
  to[0] = 2 + a * cosine - b * sine, to[1] = 2 + a * sine + b * cosine;
}

FORMULA float gated(float gate, float value) { return gate / (1 + expf(-gate)) * value; }
