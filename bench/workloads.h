// The jobs: their sizes, inputs and plain C loops. kernels.hip and kernels.cl hold a kernel of the same name for each.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "formulas.h"

// `x` is uniform in [0, 1) and `keys` is random, unless `prepare` changes it. `out` starts as zeros.
#define LOOP [](float* __restrict out, const float* x, const unsigned* keys, int n)

struct Workload {
  const char* name;
  int n;
  size_t outputs, floats, keys;
  std::array<unsigned, 2> grid, block;
  void (*loop)(float* out, const float* x, const unsigned* keys, int n);
  void (*prepare)(unsigned* keys, int n) = nullptr;
  // The share of outputs that may differ, for a chaotic job in which the placement of FMAs shows.
  double tolerated = 0;
};

constexpr int k16M = 1 << 24, k4M = 1 << 22, k1M = 1 << 20;

// clang-format off
inline const std::vector<Workload> workloads = {
  {"saxpy", k16M, k16M, k16M, 0, {k16M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) out[i] += 2.5f * x[i];
  }},
  {"mandelbrot", k1M, k1M, 0, 0, {k1M / 256, 1}, {256, 1}, LOOP {
    for (int pixel = 0; pixel < k1M; pixel++) out[pixel] = escape_time(pixel);
  }, nullptr, 0.005},
  {"reduce", k16M, k16M / 256, k16M, 0, {k16M / 256, 1}, {256, 1}, LOOP {
    for (int block = 0; block < k16M / 256; block++) {
      float sums[256];
      std::copy_n(x + block * 256, 256, sums);
      for (int step = 128; step > 0; step /= 2)
        for (int i = 0; i < step; i++) sums[i] += sums[i + step];
      out[block] = sums[0];
    }
  }},
  {"sgemm", 512, 512 * 512, 2 * 512 * 512, 0, {32, 32}, {16, 16}, LOOP {
    constexpr int side = 512;
    std::fill_n(out, side * side, 0);
    for (int i = 0; i < side; i++)
      for (int k = 0; k < side; k++)
        for (int j = 0; j < side; j++) out[i * side + j] += x[i * side + k] * x[(side + k) * side + j];
  }},

  // A 5 x 5 filter over an image. The weights follow the image.
  {"convolution", 2052, k4M, 2052 * 2052 + 25, 0, {64, 256}, {32, 8}, LOOP {
    const float* weights = x + n * n;
    for (int row = 0; row < n - 4; row++)
      for (int column = 0; column < n - 4; column++) {
        float sum = 0;
        for (int i = 0; i < 5; i++)
          for (int j = 0; j < 5; j++) sum += weights[i * 5 + j] * x[(row + i) * n + column + j];
        out[row * (n - 4) + column] = sum;
      }
  }},
  // Counts bytes. The outputs are integers.
  {"histogram", k16M, 256, 0, k16M / 4, {256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) ((unsigned*)out)[((const unsigned char*)keys)[i]]++;
  }},
  // Prefix sums of segments of 256.
  {"scan", k4M, k4M, k4M, 0, {k4M / 256, 1}, {256, 1}, LOOP {
    for (int first = 0; first < n; first += 256) {
      float sum = 0;
      for (int i = first; i < first + 256; i++) out[i] = sum += x[i];
    }
  }},
  // Compressed rows of 0 to 31 entries. `keys` holds the rows' starts, then the columns; `x` the vector, then the entries.
  {"sparse", 1 << 18, 1 << 18, 33 << 18, (33 << 18) + 1, {1 << 10, 1}, {256, 1}, LOOP {
    for (int row = 0; row < n; row++) {
      float sum = 0;
      for (unsigned at = keys[row]; at < keys[row + 1]; at++) sum += x[n + at] * x[keys[n + 1 + at]];
      out[row] = sum;
    }
  }, [](unsigned* keys, int n) {
    keys[0] = 0;
    for (int row = 0; row < n; row++) keys[row + 1] = keys[row] + keys[row + 1] % 32;
    for (unsigned at = 0; at < keys[n]; at++) keys[n + 1 + at] %= n;
  }},
  // One step of a bitonic sort, between elements that are `n` apart.
  {"sort_step", 8, k4M, k4M, 0, {k4M / 512, 1}, {256, 1}, LOOP {
    for (int first = 0; first < k4M; first += 2 * n)
      for (int i = first; i < first + n; i++) {
        float a = x[i], b = x[i + n];
        bool swap = (a > b) == !(i & 1024);
        out[i] = swap ? b : a, out[i + n] = swap ? a : b;
      }
  }},
  {"layer_norm", 1024, k4M, k4M, 0, {k4M / 1024, 1}, {256, 1}, LOOP {
    for (int first = 0; first < k4M; first += n) {
      float sum = 0, squares = 0;
      for (int i = first; i < first + n; i++) sum += x[i], squares += x[i] * x[i];
      float mean = sum / n, scale = 1 / std::sqrt(squares / n - mean * mean + 1e-5f);
      for (int i = first; i < first + n; i++) out[i] = (x[i] - mean) * scale + 4;
    }
  }},
  // The lengths of three-element vectors that are stored one after another.
  {"strided", k4M, k4M, 3 * k4M, 0, {k4M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) out[i] = x[3 * i] * x[3 * i] + x[3 * i + 1] * x[3 * i + 1] + x[3 * i + 2] * x[3 * i + 2];
  }},
  {"transpose", 1984, 1984 * 1984, 1984 * 1984, 0, {62, 62}, {32, 8}, LOOP {
    for (int row = 0; row < n; row++)
      for (int column = 0; column < n; column++) out[row * n + column] = x[column * n + row];
  }},
  {"black_scholes", k1M, k1M, 3 * k1M, 0, {k1M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) out[i] = call_price(x[i], x[n + i], x[2 * n + i]);
  }},
  // The potential at each body due to all bodies.
  {"n_body", 4096, 4096, 4 * 4096, 0, {4096 / 128, 1}, {128, 1}, LOOP {
    for (int i = 0; i < n; i++) {
      float sum = 0;
      for (int j = 0; j < n; j++)
        sum += potential(x[4 * i] - x[4 * j], x[4 * i + 1] - x[4 * j + 1], x[4 * i + 2] - x[4 * j + 2], x[4 * j + 3]);
      out[i] = sum;
    }
  }},
};
// clang-format on
