// The arithmetic that a job's three versions share. It is C++, HIP and OpenCL C at once.
#if defined(__OPENCL_VERSION__)
#define FORMULA static inline __attribute__((always_inline))
#define logf log
#define expf exp
#define erff erf
#define sqrtf sqrt
#elif defined(__HIP__) || defined(__CUDACC__)
#define FORMULA __host__ __device__ inline
#else
#define FORMULA inline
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
