// The jobs: their sizes, inputs and plain C loops. kernels.hip and kernels.cl have a kernel of the same name for each.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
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
  // Whether the outputs are integers, which must be exact.
  bool is_exact = false;
};

constexpr int k16M = 1 << 24, k4M = 1 << 22, k1M = 1 << 20;

inline void fill_with_halves(unsigned* keys, int n) {
  for (int i = 0; i < n; i++) {
    Half pair[2] = {Half(keys[i] % 1024 / 256.f), Half(keys[i] / 1024 % 1024 / 256.f)};
    std::memcpy(keys + i, pair, 4);
  }
}

constexpr int kQuantisedRows = 8192;

// Powers of two keep the sums exact, in any order.
inline void set_scales(unsigned* keys, int n) {
  for (int i = 0; i < (kQuantisedRows + 1) * n; i++) ((Quantised*)keys)[i].scale = i % 3 ? 0.5f : 1.f;
}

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
  // Counts bytes.
  {"histogram", k16M, 256, 0, k16M / 4, {256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) ((unsigned*)out)[((const unsigned char*)keys)[i]]++;
  }, nullptr, 0, true},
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

  // The mean of 3 x 3 pixels, where those past the edge repeat it.
  {"blur", 2000, 2000 * 2000, 2000 * 2000, 0, {125, 125}, {16, 16}, LOOP {
    for (int row = 0; row < n; row++)
      for (int column = 0; column < n; column++) {
        float sum = 0;
        for (int i = -1; i <= 1; i++)
          for (int j = -1; j <= 1; j++) sum += x[std::clamp(row + i, 0, n - 1) * n + std::clamp(column + j, 0, n - 1)];
        out[row * n + column] = sum / 9;
      }
  }},
  {"particles", k1M, 7 * k1M, 7 * k1M, 0, {k1M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) advance((Particle*)out + i, (const Particle*)x + i);
  }},
  // Pixels of three bytes become pixels of one.
  {"grey", 3000, 3000 * 3000 / 4, 0, 3 * 3000 * 3000 / 4, {188, 188}, {16, 16}, LOOP {
    const unsigned char* bytes = (const unsigned char*)keys;
    for (int i = 0; i < n * n; i++) ((unsigned char*)out)[i] = brightness(bytes[3 * i], bytes[3 * i + 1], bytes[3 * i + 2]);
  }, nullptr, 0, true},
  // The greatest of each 2 x 2 pixels, in 1,024 planes.
  {"max_pool", 112, 1024 * 56 * 56, 1024 * 112 * 112, 0, {4 * 56 * 56, 1}, {256, 1}, LOOP {
    for (int row = 0; row < 1024 * n / 2; row++)
      for (int column = 0; column < n / 2; column++) {
        const float* corner = x + 2 * row * n + 2 * column;
        out[row * (n / 2) + column] = fmaxf(fmaxf(corner[0], corner[1]), fmaxf(corner[n], corner[n + 1]));
      }
  }},
  // Arrays of the shapes (n / 8, n, n) and (n / 8, 1, n).
  {"broadcast_add", 320, 40 * 320 * 320, 40 * 321 * 320, 0, {4000, 1}, {128, 1}, LOOP {
    for (int plane = 0; plane < n / 8; plane++)
      for (int row = 0; row < n; row++)
        for (int column = 0; column < n; column++) {
          int i = (plane * n + row) * n + column;
          out[i] = x[i] + x[n / 8 * n * n + plane * n + column];
        }
  }},
  // Rows of a table, by the tokens in `keys`.
  {"embedding", 576, 8192 * 576, kTokens * 576, 8192, {32 * 576, 1}, {256, 1}, LOOP {
    for (int token = 0; token < 8192; token++) std::copy_n(x + keys[token] % kTokens * n, n, out + token * n);
  }},
  {"take", k4M, k4M, kTableSize, k4M, {k4M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) out[i] = x[keys[i] % kTableSize];
  }},
  {"segment_sum", k4M, kSegments, k4M, k4M, {k4M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) out[keys[i] % kSegments] += x[i];
  }},
  {"softmax", 1024, k4M, k4M, 0, {k4M / 1024, 1}, {256, 1}, LOOP {
    for (int first = 0; first < k4M; first += n) {
      float most = *std::max_element(x + first, x + first + n), sum = 0;
      for (int i = first; i < first + n; i++) sum += out[i] = expf(x[i] - most);
      for (int i = first; i < first + n; i++) out[i] /= sum;
    }
  }},
  // Rotates each pair of a token's `n` values by an angle of its own.
  {"rope", 64, k1M, k1M, 0, {k1M / 64 / 8, 1}, {32, 8}, LOOP {
    for (int token = 0; token < k1M / n; token++)
      for (int pair = 0, i = token * n; pair < n / 2; pair++, i += 2)
        rotate_pair(out + i, x[i], x[i + 1], token % 256 * powf(0.75f, pair));
  }},
  {"half_silu", k4M, k4M, 0, k4M, {k4M / 256, 1}, {256, 1}, LOOP {
    for (int i = 0; i < n; i++) out[i] = gated(((const Half*)keys)[i], ((const Half*)keys)[n + i]);
  }, fill_with_halves},
  // `keys` holds the vector and then the rows, each of `n` blocks.
  {"quantised_gemv", 64, kQuantisedRows, 0, (kQuantisedRows + 1) * 64 * 34 / 4, {kQuantisedRows, 1}, {32, 2}, LOOP {
    const Quantised* vector = (const Quantised*)keys;
    for (int i = 0; i < kQuantisedRows; i++) {
      const Quantised* row = vector + (i + 1) * n;
      float sum = 0;
      for (int block = 0; block < n; block++) {
        int dot = 0;
        for (int at = 0; at < 32; at++) dot += row[block].bytes[at] * vector[block].bytes[at];
        sum += (float)row[block].scale * (float)vector[block].scale * dot;
      }
      out[i] = sum;
    }
  }, set_scales},
  {"quantise", k4M, k4M / 32 * 34 / 4, k4M, 0, {k4M / 256, 1}, {256, 1}, LOOP {
    for (Quantised* block = (Quantised*)out; block < (Quantised*)out + n / 32; block++, x += 32) {
      float most = 0;
      for (int i = 0; i < 32; i++) most = fmaxf(most, std::fabs(x[i]));
      float scale = most / 127;
      for (int i = 0; i < 32; i++) block->bytes[i] = roundf(x[i] / scale);
      block->scale = scale;
    }
  }, nullptr, 0.001, true},
  // The vector comes before the matrix.
  {"row_gemv", 1000, 4096, 4097 * 1000, 0, {4096 / 128, 1}, {128, 1}, LOOP {
    for (int row = 0; row < 4096; row++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += x[(row + 1) * n + k] * x[k];
      out[row] = sum;
    }
  }},
  {"tiled_gemm", 512, 512 * 512, 2 * 512 * 512, 0, {8, 8}, {16, 16}, LOOP {
    std::fill_n(out, n * n, 0);
    for (int i = 0; i < n; i++)
      for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++) out[i * n + j] += x[i * n + k] * x[(n + k) * n + j];
  }},
  {"butterflies", 512, k1M, k1M, 0, {k1M / 512, 1}, {256, 1}, LOOP {
    for (float* values = out; values < out + k1M; values += n, x += n) {
      std::copy_n(x, n, values);
      for (int stride = 1; stride < n; stride *= 2)
        for (int first = 0; first < n; first += 2 * stride)
          for (int i = first; i < first + stride; i++) {
            float a = values[i], b = values[i + stride];
            values[i] = a + b, values[i + stride] = a - b;
          }
    }
  }},
};
// clang-format on
