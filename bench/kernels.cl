// The kernels of kernels.hip for PoCL: the same split into work-items, in the forms that it vectorises best.
// Pointers do not alias, sizes of groups are fixed and short loops are unrolled.
// Every grid fits its job exactly, so the bounds checks, which stop its vectoriser, are left out.
// PoCL 3 has no shuffles, so local memory stands in for them.
#include "formulas.h"

#define KERNEL(name, width, height)                                          \
  kernel __attribute__((reqd_work_group_size(width, height, 1))) void name( \
      global float* restrict out, global const float* restrict x, global const uint* restrict keys, int n)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(saxpy, 256, 1) {
  size_t i = get_global_id(0);
  out[i] += 2.5f * x[i];
}

KERNEL(mandelbrot, 256, 1) { out[get_global_id(0)] = escape_time(get_global_id(0)); }

// An index that is declared anew after each barrier is not kept in an array for each work-item. That is worth 6 times here.
#define STEP(work)           \
  {                          \
    int l = get_local_id(0); \
    work;                    \
  }                          \
  SYNC;
#define HALVE(step, add) STEP(if (l < step) add(step))
#define TREE(add) \
  HALVE(128, add) HALVE(64, add) HALVE(32, add) HALVE(16, add) HALVE(8, add) HALVE(4, add) HALVE(2, add) HALVE(1, add)
#define ADD_SUMS(step) sums[l] += sums[l + step]

KERNEL(reduce, 256, 1) {
  local float sums[256];
  sums[get_local_id(0)] = x[get_global_id(0)];
  SYNC;
  TREE(ADD_SUMS)
  if (get_local_id(0) == 0) out[get_group_id(0)] = sums[0];
}

KERNEL(sgemm, 16, 16) {
  local float left[16][16], right[16][16];
  float sum = 0;
  for (size_t first = 0; first < n; first += 16) {
    left[get_local_id(1)][get_local_id(0)] = x[get_global_id(1) * n + first + get_local_id(0)];
    right[get_local_id(1)][get_local_id(0)] = x[(n + first + get_local_id(1)) * n + get_global_id(0)];
    SYNC;
#pragma unroll
    for (int k = 0; k < 16; k++) sum += left[get_local_id(1)][k] * right[k][get_local_id(0)];
    SYNC;
  }
  out[get_global_id(1) * n + get_global_id(0)] = sum;
}

KERNEL(convolution, 32, 8) {
  size_t column = get_global_id(0), row = get_global_id(1), side = n;
  float sum = 0;
#pragma unroll
  for (size_t tap = 0; tap < 25; tap++) sum += x[side * side + tap] * x[(row + tap / 5) * side + column + tap % 5];
  out[row * (side - 4) + column] = sum;
}

KERNEL(histogram, 256, 1) {
  local uint counts[256];
  counts[get_local_id(0)] = 0;
  SYNC;
  size_t share = n / get_num_groups(0);
  global const uchar* bytes = (global const uchar*)keys + get_group_id(0) * share;
  for (size_t first = 0; first < share; first += 256) atomic_inc(&counts[bytes[first + get_local_id(0)]]);
  SYNC;
  atomic_add((global uint*)out + get_local_id(0), counts[get_local_id(0)]);
}

#define SCAN_STEP(from, to, step) \
  STEP(if (l < 256 - step) to[l + step] = from[l + step] + from[l]; if (l < step) to[l] = from[l])

KERNEL(scan, 256, 1) {
  local float a[256], b[256];
  a[get_local_id(0)] = x[get_global_id(0)];
  SYNC;
  SCAN_STEP(a, b, 1) SCAN_STEP(b, a, 2) SCAN_STEP(a, b, 4) SCAN_STEP(b, a, 8)
  SCAN_STEP(a, b, 16) SCAN_STEP(b, a, 32) SCAN_STEP(a, b, 64) SCAN_STEP(b, a, 128)
  out[get_global_id(0)] = a[get_local_id(0)];
}

KERNEL(sparse, 256, 1) {
  size_t row = get_global_id(0);
  float sum = 0;
  for (size_t at = keys[row]; at < keys[row + 1]; at++) sum += x[n + at] * x[keys[n + 1 + at]];
  out[row] = sum;
}

KERNEL(sort_step, 256, 1) {
  size_t pair = get_global_id(0), i = 2 * pair - (pair & (n - 1));
  float a = x[i], b = x[i + n];
  bool swap = (a > b) == !(i & 1024);
  out[i] = swap ? b : a, out[i + n] = swap ? a : b;
}

#define ADD_BOTH(step) (ADD_SUMS(step), squares[l] += squares[l + step])

// Rows are 1024 long, which lets the loops over a row unroll.
KERNEL(layer_norm, 256, 1) {
  local float sums[256], squares[256];
  x += get_group_id(0) * 1024, out += get_group_id(0) * 1024;
  float sum = 0, square = 0;
#pragma unroll
  for (size_t first = 0; first < 1024; first += 256) {
    float value = x[first + get_local_id(0)];
    sum += value, square += value * value;
  }
  sums[get_local_id(0)] = sum, squares[get_local_id(0)] = square;
  SYNC;
  TREE(ADD_BOTH)
  float mean = sums[0] / 1024, scale = 1 / sqrt(squares[0] / 1024 - mean * mean + 1e-5f);
#pragma unroll
  for (size_t first = 0; first < 1024; first += 256)
    out[first + get_local_id(0)] = (x[first + get_local_id(0)] - mean) * scale + 4;
}

KERNEL(strided, 256, 1) {
  size_t i = get_global_id(0);
  out[i] = x[3 * i] * x[3 * i] + x[3 * i + 1] * x[3 * i + 1] + x[3 * i + 2] * x[3 * i + 2];
}

KERNEL(transpose, 32, 8) {
  local float tile[32][33];
  size_t left = get_group_id(0) * 32, top = get_group_id(1) * 32;
#pragma unroll
  for (size_t i = 0; i < 32; i += 8)
    tile[i + get_local_id(1)][get_local_id(0)] = x[(top + i + get_local_id(1)) * n + left + get_local_id(0)];
  SYNC;
#pragma unroll
  for (size_t i = 0; i < 32; i += 8)
    out[(left + i + get_local_id(1)) * n + top + get_local_id(0)] = tile[get_local_id(0)][i + get_local_id(1)];
}

KERNEL(black_scholes, 256, 1) {
  size_t i = get_global_id(0);
  out[i] = call_price(x[i], x[n + i], x[2 * n + i]);
}

KERNEL(n_body, 128, 1) {
  local float others[4 * 128];
  size_t i = get_global_id(0);
  float own_x = x[4 * i], own_y = x[4 * i + 1], own_z = x[4 * i + 2], sum = 0;
  for (size_t first = 0; first < n; first += 128) {
#pragma unroll
    for (size_t part = 0; part < 4 * 128; part += 128) others[part + get_local_id(0)] = x[4 * first + part + get_local_id(0)];
    SYNC;
    // The barrier puts the loop over work-items innermost, where it vectorises.
    for (size_t j = 0; j < 4 * 128; j += 4) {
      sum += potential(own_x - others[j], own_y - others[j + 1], own_z - others[j + 2], others[j + 3]);
      SYNC;
    }
  }
  out[i] = sum;
}
